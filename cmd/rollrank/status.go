package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"rollrank/consumer"
	"rollrank/internal/status"
	"rollrank/ranking/store"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether the boards are current and complete, and if not, what to do",
		Long:  "Say whether the boards are current and complete, and if not, why and what to do.\nThe exit status is 1 if something needs an operator.",
		Args:  namedArgs(),
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withAdmin(cmd, func(db *store.Store, admin *consumer.Admin) (err error) {
			report := status.Gather(cmd.Context(), db, admin)
			if *asJSON {
				err = printJSON(cmd, report)
			} else {
				err = printStatus(cmd.OutOrStdout(), report)
			}
			if err == nil && len(report.Problems) > 0 {
				err = errors.New("the deployment needs attention")
			}
			return err
		})
	}
	return cmd
}

func printStatus(out io.Writer, report *status.Report) error {
	columns := newColumns(out)
	line := func(format string, values ...any) { _, _ = fmt.Fprintf(columns, format+"\n", values...) }
	line("Current: %s. Complete: %s. Instances: %d. Lag: %d records.", yesOrNo(report.Current), yesOrNo(report.Complete), report.Instances, report.Lag)
	for _, problem := range report.Problems {
		line("\n! %s\n  %s", problem.What, problem.Do)
	}
	for _, note := range report.Notes {
		line("\nNote: %s.", note)
	}
	if len(report.Boards) == 0 {
		return columns.Flush()
	}

	line("\nBOARD\tWINDOW\tPERIOD\tCOMPLETE\tCOMPLETE FROM\tNEXT WINDOW READY")
	partial := false
	for _, board := range report.Boards {
		from := "-"
		if board.CompleteFrom.Equal(time.Unix(0, 0)) {
			from = "the topics' start"
		} else if !board.CompleteFrom.IsZero() {
			from, partial = board.CompleteFrom.Format(time.RFC3339), partial || !board.Complete
		}
		line("%s\t%s\t%s\t%s\t%s\t%s", board.Name, board.Window, board.Period, yesOrNo(board.Complete), from, yesOrNo(board.NextReady))
	}
	if partial {
		line("A period that starts before COMPLETE FROM may lack earlier events. Later periods are whole.")
	}

	line("\nTOPIC\tPARTITIONS\tLAG\tLOST")
	var partitions, lag, lost int64
	for i, partition := range report.Partitions {
		partitions, lag, lost = partitions+1, lag+partition.Lag, lost+partition.Lost
		if i+1 == len(report.Partitions) || report.Partitions[i+1].Topic != partition.Topic {
			line("%s\t%d\t%d\t%d", partition.Topic, partitions, lag, lost)
			partitions, lag, lost = 0, 0, 0
		}
	}
	line("\nSOURCE\tIDS REMEMBERED")
	for _, source := range report.Sources {
		line("%s\t%d", source.Name, source.IDs)
	}
	line("\nREDIS\tSHARDS\tMEMORY\tLIMIT\tEVICTION")
	for _, node := range report.Nodes {
		limit := "none"
		if node.LimitBytes > 0 {
			limit = mebibytes(node.LimitBytes)
		}
		line("%s\t%v\t%s\t%s\t%s", node.Address, node.Shards, mebibytes(node.UsedBytes), limit, node.EvictPolicy)
	}
	return columns.Flush()
}

func yesOrNo(answer bool) string {
	if answer {
		return "yes"
	}
	return "no"
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
