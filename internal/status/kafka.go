package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"rollrank/consumer"
	"rollrank/internal/backoff"
	"rollrank/ranking"
)

// settleTime is how long lag is watched, to tell live traffic from a backlog or a stall.
const settleTime = 2 * time.Second

func (r *Report) readKafka(ctx context.Context, admin *consumer.Admin) error {
	members, err := admin.Members(ctx)
	if err != nil {
		return err
	}
	if r.Instances = len(members); r.Instances == 0 {
		r.problem("Start `rollrank run`. If it is running, its log says why it is not in the group.", "No instance is in the group.")
	}
	before, err := admin.Partitions(ctx)
	if err != nil {
		return err
	}
	r.Partitions = before
	if slices.ContainsFunc(before, func(p consumer.PartitionStatus) bool {
		return p.Held > 0 || (r.Instances > 0 && p.Lag > 0 && p.Lost == 0)
	}) {
		if err := backoff.Sleep(ctx, settleTime); err != nil {
			return err
		}
		if r.Partitions, err = admin.Partitions(ctx); err != nil {
			return err
		}
	}
	problems := len(r.Problems)
	for _, topic := range admin.Topics() {
		if !slices.ContainsFunc(r.Partitions, func(p consumer.PartitionStatus) bool { return p.Topic == topic }) {
			r.problem("Create it, or take it out of the configuration. It is then read from its start.", "Topic %s does not exist.", topic)
		}
	}
	r.judgePartitions(before)
	r.Current = r.Instances > 0 && len(r.Problems) == problems
	return nil
}

// judgePartitions holds each partition against how it stood settleTime before.
func (r *Report) judgePartitions(earlier []consumer.PartitionStatus) {
	before := map[ranking.Partition]consumer.PartitionStatus{}
	for _, partition := range earlier {
		before[partition.ID()] = partition
	}
	var silent, stopped, behind, blocked []string
	var lost, held int64
	for _, partition := range r.Partitions {
		r.Lag += partition.Lag
		name, was := partition.ID().String(), before[partition.ID()]
		switch {
		case !partition.Answers():
			silent = append(silent, name)
		case partition.Lost > 0:
			stopped, lost = append(stopped, name), lost+partition.Lost
		case partition.Lag > 0 && partition.Position < was.End:
			behind = append(behind, name)
		case was.Held > 0 && partition.End == was.End:
			blocked, held = append(blocked, name), held+partition.Held
		}
	}
	if len(silent) > 0 {
		r.problem("Check the brokers. The service waits, and loses nothing.", "No leader answers for %s.", some(silent))
	}
	if len(stopped) > 0 {
		r.Complete = false
		r.problem("Produce them again if you can, then run `rollrank offsets --accept-loss`.", "%d records are gone from Kafka, which has stopped %s.", lost, some(stopped))
	}
	if len(behind) > 0 && r.Instances > 0 {
		r.problem("Run this again. If the lag does not fall, the instances' logs say what they are waiting for.", "The boards are more than %s behind on %s.", settleTime, some(behind))
	}
	if len(blocked) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("an open transaction on %s holds back %d records; if that lasts, look for it with `kafka-transactions find-hanging`", some(blocked), held))
	}
}

// some keeps a long list to one line.
func some(names []string) string {
	const shown = 4
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
