package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/config"
	"rollrank/internal/dryrun"
	"rollrank/internal/eventfile"
	"rollrank/internal/mapping"
	"rollrank/ranking"
)

type checkFlags struct {
	source, topic string
	now           time.Time
	kcat, strict  bool
	asJSON        *bool
	file          *fileFlags
}

func newCheckCommand() *cobra.Command {
	var check checkFlags
	cmd := &cobra.Command{
		Use:   "check [EVENTS.jsonl]",
		Short: "Check the configuration, and show what sample events would do",
		Long: "Check the configuration. Given a JSON Lines or CSV file, or - for standard input, also show what\n" +
			"each event would do to empty boards, or why it would not count. Connects to nothing.",
		Example: "  rollrank check\n  rollrank check gifts.jsonl --now 2023-12-26\n" +
			"  kcat -C -b localhost:9092 -t gifts -c 100 -e -J | rollrank check --kcat -",
		Args: cobra.MaximumNArgs(1),
		RunE: check.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&check.source, "source", "", "map the events by the source `NAME` alone")
	flags.StringVar(&check.topic, "topic", "", "take the events as records of `TOPIC` (default: the only source's first)")
	flags.TimeVar(&check.now, "now", time.Time{}, []string{time.RFC3339, time.DateOnly}, "judge keep and max_future as at `TIME`, a UTC date or RFC 3339")
	flags.BoolVar(&check.kcat, "kcat", false, "read whole records, with key and headers, as kcat -J prints them")
	flags.BoolVar(&check.strict, "strict", false, "fail if an event would be dead-lettered or a path is in no event")
	check.asJSON, check.file = addJSONFlag(cmd), addFileFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("source", "topic")
	return cmd
}

func (c *checkFlags) run(cmd *cobra.Command, args []string) error {
	cfg, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		return printConfigCheck(cmd, cfg.Store, *c.asJSON)
	}
	topic, err := c.chooseTopic(cfg.Store.Sources)
	if err != nil {
		return err
	}
	options, err := c.file.options(args[0])
	if err != nil {
		return err
	}
	options.Fields = cfg.Rules.TopLevelFields(topic)
	in, err := openInput(cmd, args[0])
	if err != nil {
		return err
	}
	defer in.Close()
	reader, err := eventfile.NewReader(in, options)
	if err == nil {
		for _, note := range reader.Notes() {
			cmd.PrintErrln(note)
		}
		err = c.rehearse(newCheckReport(cmd.OutOrStdout(), *c.asJSON), cfg, reader, topic)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return nil
}

// chooseTopic is empty when each record is to name its own.
func (c *checkFlags) chooseTopic(sources []ranking.Source) (string, error) {
	var names, topics []string
	for _, source := range sources {
		if source.Name == c.source {
			return source.Topics[0], nil
		}
		names, topics = append(names, source.Name), append(topics, source.Topics...)
	}
	slices.Sort(topics)
	topics = slices.Compact(topics)
	switch {
	case c.source != "":
		return "", usagef("there is no source named %q: the sources are %s", c.source, strings.Join(names, ", "))
	case c.topic != "" && !slices.Contains(topics, c.topic):
		return "", usagef("no source reads the topic %q: the topics are %s", c.topic, strings.Join(topics, ", "))
	case c.topic != "" || c.kcat:
		return c.topic, nil
	case len(sources) == 1 || len(topics) == 1:
		return sources[0].Topics[0], nil
	default:
		return "", usagef("say whose events these are with --source (%s) or --topic", strings.Join(names, ", "))
	}
}

func (c *checkFlags) rehearse(report *checkReport, cfg *config.Config, reader *eventfile.Reader, topic string) error {
	if c.now.IsZero() {
		c.now = time.Now()
	}
	run := dryrun.New(cfg.Rules.NewDryRun(c.source), cfg.Store.Boards, cfg.Store.Sources, cfg.Store.Redis.Keyspaces(), c.now)
	var firstUnreadable error
	for {
		row, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if _, badRow := errors.AsType[*eventfile.LineError](err); err != nil && !badRow {
			return errors.Join(err, report.flush())
		}
		var record *kgo.Record
		if err == nil {
			record, err = c.record(row, topic)
		}
		if err != nil {
			firstUnreadable = cmp.Or(firstUnreadable, err)
			report.add(dryrun.Event{Line: row.Line, Outcome: dryrun.DeadLettered, Reason: mapping.ReasonMalformed, Cause: err.Error()})
		} else {
			run.Record(row.Line, record, report.add)
		}
	}
	unseen := run.Unseen()
	if err := cmp.Or(report.finish(unseen), firstUnreadable); err != nil {
		return err
	}
	if letters := report.counts[dryrun.DeadLettered]; c.strict && letters+len(unseen) > 0 {
		return fmt.Errorf("dead letters: %d, paths in no event: %d", letters, len(unseen))
	}
	return nil
}

func (c *checkFlags) record(row eventfile.Event, topic string) (*kgo.Record, error) {
	if !c.kcat {
		return &kgo.Record{Topic: topic, Value: row.JSON, Timestamp: c.now}, nil
	}
	record, err := dryrun.FromKcat(row.JSON)
	if err != nil {
		return nil, &eventfile.LineError{Line: row.Line, Err: err}
	}
	if topic != "" {
		record.Topic = topic
	}
	return record, nil
}
