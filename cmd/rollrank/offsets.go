package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"rollrank/consumer"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

type offsetsFlags struct {
	acceptLoss bool
	to, topic  string
	partition  int32
}

// plannedMove is one line of what offsets is about to do.
type plannedMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

func (m plannedMove) String() string {
	effect := fmt.Sprintf("%d records are read again; none counts twice, and any whose ID is forgotten is dead-lettered", m.From-m.To)
	if m.To > m.From {
		effect = fmt.Sprintf("%d records are never counted; the boards will be complete only from now", m.To-m.From)
	}
	return fmt.Sprintf("%s/%d moves from %d to %d: %s.", m.Topic, m.Partition, m.From, m.To, effect)
}

func newOffsetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "offsets",
		Short: "Show or move the positions in Redis, or accept lost records",
		Long: "Show or move the positions in Redis. The service may keep running.\n" +
			"Moving back counts nothing twice. Moving forward passes records over, and the boards are then complete only from now.",
		Example: "  rollrank offsets\n  rollrank offsets --accept-loss\n  rollrank offsets --to 2023-12-25T00:00:00Z --topic gifts",
		Args:    namedArgs(),
	}
	var flags offsetsFlags
	cmd.Flags().BoolVar(&flags.acceptLoss, "accept-loss", false, "let stopped partitions go on without the records that Kafka has lost")
	cmd.Flags().StringVar(&flags.to, "to", "", "move to earliest, latest, an offset or an RFC 3339 time")
	cmd.Flags().StringVar(&flags.topic, "topic", "", "only this topic")
	cmd.Flags().Int32Var(&flags.partition, "partition", -1, "only this partition")
	cmd.MarkFlagsMutuallyExclusive("accept-loss", "to")
	asJSON, agreed := addJSONFlag(cmd), addYesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withAdmin(cmd, func(_ *store.Store, admin *consumer.Admin) error {
			partitions, err := flags.choose(cmd.Context(), admin)
			switch {
			case err != nil:
				return err
			case flags.acceptLoss || flags.to != "":
				return moveOffsets(cmd, admin, &flags, partitions, *agreed, *asJSON)
			case *asJSON:
				return printJSON(cmd, partitions)
			default:
				return printPartitions(cmd.OutOrStdout(), partitions)
			}
		})
	}
	return cmd
}

func withAdmin(cmd *cobra.Command, work func(*store.Store, *consumer.Admin) error) error {
	db, cfg, err := openStore(cmd)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	admin, err := consumer.NewAdmin(cfg.Kafka, db)
	if err != nil {
		return err
	}
	defer admin.Close()
	return work(db, admin)
}

func (f *offsetsFlags) choose(ctx context.Context, admin *consumer.Admin) ([]consumer.PartitionStatus, error) {
	partitions, err := admin.Partitions(ctx)
	partitions = slices.DeleteFunc(partitions, func(p consumer.PartitionStatus) bool {
		return (f.topic != "" && p.Topic != f.topic) || (f.partition >= 0 && p.Partition != f.partition)
	})
	if err == nil && len(partitions) == 0 {
		err = usagef("no partition of the configured topics matches")
	}
	return partitions, err
}

// destination gives the offset that a partition is to move to.
func (f *offsetsFlags) destination(ctx context.Context, admin *consumer.Admin) (func(consumer.PartitionStatus) int64, error) {
	if at, err := time.Parse(time.RFC3339, f.to); err == nil {
		offsets, err := admin.OffsetsAt(ctx, at)
		return func(p consumer.PartitionStatus) int64 { return min(offsets[p.ID()], p.End) }, err
	}
	if offset, err := strconv.ParseInt(f.to, 10, 64); err == nil {
		return func(consumer.PartitionStatus) int64 { return offset }, nil
	}
	switch {
	case f.acceptLoss || f.to == "earliest":
		return func(p consumer.PartitionStatus) int64 { return p.Start }, nil
	case f.to == "latest":
		return func(p consumer.PartitionStatus) int64 { return p.End }, nil
	default:
		return nil, usagef("--to %q is not earliest, latest, an offset or an RFC 3339 time", f.to)
	}
}

func moveOffsets(cmd *cobra.Command, admin *consumer.Admin, flags *offsetsFlags, partitions []consumer.PartitionStatus, agreed, asJSON bool) error {
	destination, err := flags.destination(cmd.Context(), admin)
	if err != nil {
		return err
	}
	moves, targets := []plannedMove{}, map[ranking.Partition]int64{}
	for _, partition := range partitions {
		to := destination(partition)
		if to == partition.Position || (flags.acceptLoss && partition.Lost == 0) {
			continue
		}
		if !partition.Answers() {
			return fmt.Errorf("no leader of partition %s answers", partition.ID())
		}
		if to < partition.Start || to > partition.End {
			return usagef("offset %d is outside %s, which runs from %d to %d", to, partition.ID(), partition.Start, partition.End)
		}
		moves = append(moves, plannedMove{Topic: partition.Topic, Partition: partition.Partition, From: partition.Position, To: to})
		targets[partition.ID()] = to
	}
	if len(moves) > 0 {
		if err := admin.CheckMove(cmd.Context(), targets); err != nil {
			return err
		}
		for _, move := range moves {
			cmd.PrintErrln(move)
		}
		if err := confirm(cmd, agreed); err != nil {
			return err
		}
		if err := admin.Move(cmd.Context(), targets, flags.acceptLoss); err != nil {
			return err
		}
	}
	if asJSON {
		return printJSON(cmd, moves)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Moved %d of %d partitions.\n", len(moves), len(partitions))
	return err
}

func newColumns(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func printPartitions(out io.Writer, partitions []consumer.PartitionStatus) error {
	offset := func(offset int64) string {
		if offset < 0 {
			return "-"
		}
		return strconv.FormatInt(offset, 10)
	}
	columns := newColumns(out)
	_, _ = fmt.Fprintln(columns, "TOPIC\tPARTITION\tPOSITION\tCOMMITTED\tSTART\tEND\tLAG\tLOST")
	for _, p := range partitions {
		_, _ = fmt.Fprintf(columns, "%s\t%d\t%s\t%s\t%s\t%s\t%d\t%d\n",
			p.Topic, p.Partition, offset(p.Position), offset(p.Committed), offset(p.Start), offset(p.End), p.Lag, p.Lost)
	}
	return columns.Flush()
}
