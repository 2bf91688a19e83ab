package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rollrank/internal/deadletter/redrive"
	"rollrank/internal/mapping"
)

func newRedriveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive",
		Short: "Send dead letters through again, after a fix",
		Long: "Send the dead letters that no earlier run has sent back to their topics.\n" +
			"Running it twice is safe: an event counts once, and one that fails again stays one letter to send.",
		Example: "  rollrank redrive --dry-run\n  rollrank redrive --reason bad_amount",
		Args:    namedArgs(),
	}
	var reasons []string
	for _, reason := range mapping.Reasons {
		reasons = append(reasons, string(reason))
	}
	var options redrive.Options
	cmd.Flags().StringSliceVar(&options.Reasons, "reason", nil, "only letters with these `REASONS`: "+strings.Join(reasons, ", "))
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show what would be sent, and change nothing")
	cmd.Flags().BoolVar(&options.Again, "again", false, "include the letters that earlier runs have sent")
	asJSON := addJSONFlag(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(reasons, cobra.ShellCompDirectiveNoFileComp)))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, reason := range options.Reasons {
			if !slices.Contains(reasons, reason) {
				return usagef("%q is not a reason: use %s", reason, strings.Join(reasons, ", "))
			}
		}
		return runRedrive(cmd, options, *asJSON)
	}
	return cmd
}

func runRedrive(cmd *cobra.Command, options redrive.Options, asJSON bool) error {
	cfg, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	options.Kafka, options.Topics = cfg.Kafka, cfg.Store.Topics()
	report, err := redrive.Run(cmd.Context(), options)
	if err != nil {
		return err
	}
	if report.Unsendable.Count > 0 {
		err = fmt.Errorf("%s in %s cannot be sent (once passed over, only --again retries):%s",
			counted(report.Unsendable.Count, "letter"), cfg.Kafka.DeadLetterTopic, report.Unsendable.List())
	}
	if asJSON {
		return errors.Join(err, printJSON(cmd, report))
	}
	_, printErr := fmt.Fprintln(cmd.OutOrStdout(), describeRedrive(report))
	return errors.Join(err, printErr)
}

func describeRedrive(report redrive.Report) string {
	if report.Records == 0 {
		return "no dead letters to send"
	}
	summary := "sent " + counted(report.Records, "record")
	if report.DryRun {
		summary = "would send " + counted(report.Records, "record")
	}
	if report.Copies > 0 {
		summary += ", leaving out " + counted(report.Copies, "repeated letter")
	}
	lines := []string{summary}
	for _, reason := range slices.Sorted(maps.Keys(report.Reasons)) {
		tally := report.Reasons[reason]
		lines = append(lines, fmt.Sprintf("%8d  %-15s first: %s", tally.Records, printable(reason), printable(tally.FirstCause)))
	}
	return strings.Join(lines, "\n")
}
