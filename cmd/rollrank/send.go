package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"rollrank/internal/send"
)

func newSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send FILE --topic TOPIC",
		Short: "Produce a JSON Lines or CSV file to a topic",
		Long: "Produce each row of FILE, or of standard input for -, as one JSON event.\n" +
			"A file is checked first, and nothing is sent if a line is bad. A pipe is sent up to its first bad line.",
		Example: "  rollrank send gifts.jsonl --topic gifts\n  rollrank send donations.csv --topic gifts --row-field row --key-field donor",
		Args:    namedArgs("FILE"),
	}
	var options send.Options
	cmd.Flags().StringVarP(&options.Topic, "topic", "t", "", "the `TOPIC` to produce to")
	cmd.Flags().BoolVar(&options.CreateTopic, "create-topic", false, "create the topic if it is missing")
	cmd.Flags().StringVar(&options.KeyField, "key-field", "", "use the field `NAME` as the record's key")
	cmd.Flags().BoolVar(&options.SkipBadLines, "skip-bad-lines", false, "leave out lines that cannot be read, and list them")
	file, asJSON := addFileFlags(cmd), addJSONFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("topic"))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.File, err = file.options(args[0]); err != nil {
			return err
		}
		return runSend(cmd, args[0], options, *asJSON)
	}
	return cmd
}

func runSend(cmd *cobra.Command, name string, options send.Options, asJSON bool) error {
	cfg, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	in, err := openInput(cmd, name)
	if err != nil {
		return err
	}
	defer in.Close()
	if topics := cfg.Store.Topics(); !slices.Contains(topics, options.Topic) {
		cmd.PrintErrf("note: no source reads %s; they read %s\n", options.Topic, strings.Join(topics, ", "))
	}
	progress := &progress{out: cmd.ErrOrStderr()}
	options.Kafka, options.Rules, options.Watch = cfg.Kafka, cfg.Rules, progress.watch
	options.File.Fields = cfg.Rules.TopLevelFields(options.Topic)
	report, err := send.Run(cmd.Context(), in, options)
	progress.clear()
	if asJSON {
		return errors.Join(err, printJSON(cmd, report))
	}
	printSendWarnings(cmd, report, options.KeyField)
	if report.Sent > 0 {
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "sent %s to %s\n", counted(report.Sent, "event"), report.Topic)
	}
	return err
}

func printSendWarnings(cmd *cobra.Command, report send.Report, keyField string) {
	for _, note := range report.Notes {
		cmd.PrintErrln("note:", note)
	}
	if report.Keyless > 0 {
		cmd.PrintErrf("note: %s had no value for the key field %s, and went without a key\n", counted(report.Keyless, "event"), keyField)
	}
	if report.Skipped.Count > 0 {
		cmd.PrintErrf("warning: left out %s:%s\n", counted(report.Skipped.Count, "bad line"), report.Skipped.List())
	}
	if report.Uncountable.Count > 0 {
		cmd.PrintErrf("warning: with this configuration, the service will dead-letter %s:%s\n",
			counted(report.Uncountable.Count, "event"), report.Uncountable.List())
	}
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// progress shows one bar at a time, on a terminal only.
type progress struct {
	out io.Writer
	bar *progressbar.ProgressBar
}

func (p *progress) watch(pass string, in io.Reader, size int64) io.Reader {
	if !isTerminal(p.out) || size == 0 {
		return in
	}
	p.clear()
	p.bar = progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(pass), progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	return io.TeeReader(in, p.bar)
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
