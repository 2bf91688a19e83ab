package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"rollrank/ranking/query"
)

const (
	defaultTopLimit    = 10
	defaultScopesLimit = 100
)

// request is a call to an endpoint, with its query string parsed.
type request struct {
	*http.Request
	params url.Values
}

func (r request) query() query.Query {
	return query.Query{
		Board: r.PathValue("board"), Scope: r.params.Get("scope"), At: r.params.Get("at"),
		Ranking: query.Ranking(r.params.Get("ranking")),
	}
}

func (r request) number(name string, fallback int) (int, error) {
	text := r.params.Get(name)
	if text == "" {
		return fallback, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil {
		return 0, badRequest("%s must be a whole number, not %.40q", name, text)
	}
	return number, nil
}

func badRequest(format string, args ...any) error {
	return &query.Error{Refusal: query.RefusalBadQuery, Cause: fmt.Sprintf(format, args...)}
}

type boardList struct {
	Boards []query.BoardSummary `json:"boards"`
}

func (a *api) boards(_ context.Context, r request) (boardList, error) {
	boards, err := a.reader.ListBoards(r.query().At)
	return boardList{Boards: boards}, err
}

func (a *api) top(ctx context.Context, r request) (query.Page, error) {
	limit, err := r.number("limit", defaultTopLimit)
	if err != nil {
		return query.Page{}, err
	}
	offset, err := r.number("offset", 0)
	if err != nil {
		return query.Page{}, err
	}
	return a.reader.Top(ctx, r.query(), offset, limit)
}

func (a *api) member(ctx context.Context, r request) (query.Standing, error) {
	around, err := r.number("around", 0)
	if err != nil {
		return query.Standing{}, err
	}
	return a.reader.Rank(ctx, r.query(), r.PathValue("member"), around)
}

func (a *api) friends(ctx context.Context, r request) (query.FriendList, error) {
	return a.reader.Friends(ctx, r.query(), r.params["member"])
}

func (a *api) scopes(ctx context.Context, r request) (query.ScopeList, error) {
	limit, err := r.number("limit", defaultScopesLimit)
	if err != nil {
		return query.ScopeList{}, err
	}
	return a.reader.ListScopes(ctx, r.PathValue("board"), r.params.Get("at"), r.params.Get("prefix"), limit)
}
