package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"rollrank/ranking"
	"rollrank/ranking/query"
	"rollrank/ranking/store"
)

func newTopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "top BOARD",
		Short:   "Show the top of a board",
		Example: "  rollrank top gift_list_cache\n  rollrank top room_gifters --scope 1024 --at 2023-12-25 --limit 100",
		Args:    namedArgs("BOARD"),
	}
	limit := cmd.Flags().IntP("limit", "n", 10, fmt.Sprintf("how many members to show, up to %d", query.MaxPageSize))
	offset := cmd.Flags().Int("offset", 0, "how many members to skip")
	asJSON := addJSONFlag(cmd)
	readsBoard(cmd, func(boards *query.Reader, asked query.Query, _ []string) error {
		page, err := boards.Top(cmd.Context(), asked, *offset, *limit)
		if err != nil {
			return err
		}
		if *asJSON {
			return newMemberEncoder(cmd.OutOrStdout()).Encode(page)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), formatHeading(page.Heading)+formatRows(page.Entries, noMark))
		return err
	})
	return cmd
}

// readsBoard gives a command whose first argument is a board the flags that
// pick a period of it, and runs read on the store with the remaining arguments.
func readsBoard(cmd *cobra.Command, read func(*query.Reader, query.Query, []string) error) {
	var asked query.Query
	flags := cmd.Flags()
	flags.StringVar(&asked.Scope, "scope", "", "the `SCOPE` of a scoped board, such as a room")
	flags.StringVar(&asked.At, "at", "", "a `DATE`, a date-time or a period's label (default now)")
	flags.StringVar((*string)(&asked.Ranking), "ranking", string(query.RankingOrdinal), "ordinal (1, 2, 3, 4) or competition (1, 2, 2, 4)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("ranking",
		completeWords(string(query.RankingOrdinal), string(query.RankingCompetition))))
	cmd.ValidArgsFunction = completeBoard
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		db, _, err := openStore(cmd)
		if err != nil {
			return err
		}
		defer func() { _ = db.Close() }()
		if err := db.Refresh(cmd.Context()); err != nil {
			return err
		}
		asked.Board = args[0]
		return withExitStatus(read(query.NewReader(db), asked, args[1:]))
	}
}

func completeWords(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func withExitStatus(err error) error {
	refused, ok := errors.AsType[*query.Error](err)
	switch {
	case ok && (refused.Refusal == query.RefusalBadQuery || refused.Refusal == query.RefusalUnknownBoard):
		return usageError{err}
	case ok && refused.Refusal == query.RefusalBoardMismatch:
		return fmt.Errorf("%w: %w", store.ErrRefused, err)
	default:
		return err
	}
}

const minuteLayout = "2006-01-02 15:04 MST"

func formatHeading(heading query.Heading) string {
	parts := []string{heading.Board}
	if heading.Scope != "" {
		parts = append(parts, "scope "+printable(heading.Scope))
	}
	parts = append(parts, formatSpan(heading.Period))
	if heading.Total == 1 {
		parts = append(parts, "1 member")
	} else {
		parts = append(parts, fmt.Sprintf("%d members", heading.Total))
	}
	return strings.Join(parts, ", ") + "\n" + incompleteNotice(heading) + "\n"
}

// formatSpan leaves out the ends of an all board that no campaign has set.
func formatSpan(span query.Span) string {
	isAll := span.Label == string(ranking.UnitAll)
	first, last := (&ranking.Board{Window: ranking.Window{Unit: ranking.UnitAll}}).Bounds(0)
	switch openStart, openEnd := isAll && span.Start.Equal(first), isAll && span.End.Equal(last); {
	case openStart && openEnd:
		return "all time"
	case openStart:
		return "until " + span.End.Format(minuteLayout)
	case openEnd:
		return "from " + span.Start.Format(minuteLayout)
	default:
		return span.Start.Format("2006-01-02 15:04") + " to " + span.End.Format(minuteLayout)
	}
}

func incompleteNotice(heading query.Heading) string {
	if !heading.Incomplete() {
		return ""
	}
	return "Events before " + heading.CompleteFrom.Format(minuteLayout) + " may be missing.\n"
}
