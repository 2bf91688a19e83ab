package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"rollrank/ranking/query"
)

const (
	maxURLBytes = 256 << 10
	readTimeout = 5 * time.Second
)

var refusalStatus = map[query.Refusal]int{
	query.RefusalBadQuery:       http.StatusBadRequest,
	query.RefusalUnknownBoard:   http.StatusNotFound,
	query.RefusalUnknownMember:  http.StatusNotFound,
	query.RefusalPeriodExpired:  http.StatusGone,
	query.RefusalPeriodNotBuilt: http.StatusConflict,
	query.RefusalBoardMismatch:  http.StatusConflict,
}

// serveJSON writes an endpoint's reply, or its error with the status that fits.
func serveJSON[Reply any](a *api, endpoint func(context.Context, request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if len(r.RequestURI) > maxURLBytes {
			writeError(w, http.StatusRequestURITooLong, "url_too_long", "the URL is longer than 256 KiB")
			return
		}
		// URL.Query would drop a malformed parameter and answer another question.
		params, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			a.writeFailure(w, r, badRequest("the query string is malformed: %v", err))
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		reply, err := endpoint(ctx, request{Request: r, params: params})
		if err != nil {
			a.writeFailure(w, r, err)
			return
		}
		writeJSON(w, http.StatusOK, reply)
	}
}

func (a *api) writeFailure(w http.ResponseWriter, r *http.Request, err error) {
	if refused, ok := errors.AsType[*query.Error](err); ok {
		writeError(w, refusalStatus[refused.Refusal], string(refused.Refusal), refused.Cause)
		return
	}
	if r.Context().Err() != nil {
		// The client has left. This status keeps that out of the server errors in the metrics.
		const statusClientClosedRequest = 499
		w.WriteHeader(statusClientClosedRequest)
		return
	}
	a.failureLog.Do(func() { a.logger.Warn("a read failed", "route", r.Pattern, "error", err) })
	w.Header().Set("Retry-After", "1")
	writeError(w, http.StatusServiceUnavailable, "unavailable", err.Error())
}

type errorReply struct {
	Code  string `json:"code"`
	Error string `json:"error"`
}

func writeError(w http.ResponseWriter, status int, code, cause string) {
	writeJSON(w, status, errorReply{Code: code, Error: cause})
}

func writeJSON[Reply any](w http.ResponseWriter, status int, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}
