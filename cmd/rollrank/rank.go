package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"rollrank/ranking/query"
)

func newRankCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rank BOARD MEMBER",
		Short:   "Show a member's rank, score and neighbours",
		Example: "  rollrank rank gift_list_cache 42\n  rollrank rank gift_list_cache 42 --at 2023-12-25 --around 5",
		Args:    namedArgs("BOARD", "MEMBER"),
	}
	around := cmd.Flags().Int("around", 0, fmt.Sprintf("how many neighbours to show on each side, up to %d", query.MaxNeighbours))
	asJSON := addJSONFlag(cmd)
	readsBoard(cmd, func(boards *query.Reader, asked query.Query, args []string) error {
		standing, err := boards.Rank(cmd.Context(), asked, args[0], *around)
		if err != nil {
			return err
		}
		if *asJSON {
			return newMemberEncoder(cmd.OutOrStdout()).Encode(standing)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), formatStanding(standing))
		return err
	})
	return cmd
}

func formatStanding(standing query.Standing) string {
	rows, marked := slices.Concat(standing.Above, []query.Row{standing.Row}, standing.Below), len(standing.Above)
	if len(rows) == 1 {
		marked = noMark
	}
	summary := fmt.Sprintf("Rank %d of %d, percentile %v", standing.Rank, standing.Total, standing.Percentile)
	if standing.Gap != nil {
		summary += fmt.Sprintf(", %s from the next rank", standing.Gap)
	}
	return formatHeading(standing.Heading) + formatRows(rows, marked) + "\n" + summary + ".\n"
}
