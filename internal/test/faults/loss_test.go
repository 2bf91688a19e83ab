package faults

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
)

const firstPartition = 0

// drawFor gives gifts that all go to one partition.
func (d *deployment) drawFor(partition int32) []gift {
	drawn := slices.DeleteFunc(d.isolated(burstSize/4), func(g gift) bool { return g.source != gifts })
	for i := range drawn {
		drawn[i].partition = partition
	}
	return drawn
}

// expire does what retention does to all that the first partition of gifts holds.
func (d *deployment) expire() {
	d.t.Helper()
	var before kadm.Offsets
	before.AddOffset(d.topics[gifts], firstPartition, d.kafka.Ends(d.topics[gifts])[firstPartition], -1)
	deleted, err := d.kafka.Admin.DeleteRecords(ctx, before)
	must(d.t, err)
	must(d.t, deleted.Error())
}

// loseRecords has records expire unread, and returns how many.
func (d *deployment) loseRecords() int {
	d.t.Helper()
	lost := d.drawFor(firstPartition)
	d.produce(lost...)
	d.expire()
	return len(lost)
}

func (d *deployment) completeOnlyFrom(earliest time.Time) {
	d.t.Helper()
	report := d.status(0)
	equal(d.t, "complete", report.Complete, false)
	for _, board := range report.Boards {
		if board.CompleteFrom.Before(earliest.Add(-time.Second)) || board.Complete {
			d.t.Fatalf("%+v claims to be complete from before %v", board, earliest)
		}
	}
}

func TestLostRecordsStopTheirPartitionUntilAccepted(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	d.burst()
	d.settle()
	d.stopAll()
	lost, lostAt := d.loseRecords(), time.Now()

	waiting := d.drawFor(firstPartition)
	d.produce(waiting...)
	d.send(d.drawFor(firstPartition + 1)...)
	d.start(1)
	d.awaitMetric(1, "rollrank_partition_stopped", "topic="+d.topics[gifts], "partition=0")
	d.awaitMetric(float64(lost), "rollrank_lost_records_total")
	d.awaitMetric(float64(lost+len(waiting)), "rollrank_lag_records")
	testenv.Eventually(t, d.compare)
	d.awaitLog("rollrank offsets --accept-loss")
	says(t, d.command(1, "", "status").Stdout, "Current: no. Complete: no.", fmt.Sprintf("%d records are gone", lost), "rollrank offsets --accept-loss")

	declined := d.command(1, "n\n", "offsets", "--accept-loss")
	says(t, declined.Stderr, d.topics[gifts]+"/0 moves from", fmt.Sprintf("%d records are never counted", lost), "Go ahead?", "nothing was changed")
	equal(t, "records lost", d.offsets("--topic", d.topics[gifts], "--partition", "0")[0].Lost, int64(lost))

	says(t, d.command(0, "y\n", "offsets", "--accept-loss").Stdout, "Moved 1 of 6")
	d.expect(waiting...)
	d.settle()
	d.awaitMetric(0, "rollrank_partition_stopped")
	d.completeOnlyFrom(lostAt)
	says(t, d.command(0, "", "offsets", "--accept-loss").Stdout, "Moved 0 of 6")
	d.finish()
}

func TestLostRecordsArePassedOverWhenConfigured(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.kafkaSettings = ", on_data_loss: continue"
	d.start(1).burst()
	d.settle()
	d.stopAll()
	lost, lostAt := d.loseRecords(), time.Now()
	d.burst()
	d.start(1).settle()
	equal(t, "records lost", d.metric("rollrank_lost_records_total"), float64(lost))
	d.completeOnlyFrom(lostAt)

	// An open transaction keeps the running instance from these until they have expired.
	unread := d.drawFor(firstPartition)
	producer := d.transact(unread)
	d.expire()
	must(t, producer.EndTransaction(ctx, kgo.TryCommit))
	d.awaitMetric(float64(lost+len(unread)), "rollrank_lost_records_total")
	d.finish()
}

// What retention takes after it was counted is no loss, until Redis needs it again.
func TestWipeAfterRetentionIsALoss(t *testing.T) {
	t.Parallel()
	d := deploy(t).start(1)
	d.send(d.drawFor(firstPartition)...)
	d.settle()
	d.expire()
	kept := d.isolated(burstSize)
	d.send(kept...)
	d.settle()
	equal(t, "complete", d.status(0).Complete, true)

	wipedAt := time.Now()
	must(t, d.client.FlushAll(ctx).Err())
	d.awaitMetric(1, "rollrank_partition_stopped")
	d.command(0, "", "offsets", "--accept-loss", "--yes")
	d.resetModel()
	d.expect(kept...)
	d.settle()
	d.completeOnlyFrom(wipedAt)
	d.finish()
}

func TestStartingPointOutlastsAWipe(t *testing.T) {
	t.Parallel()
	for name, skip := range map[string]func(*deployment){
		"latest": func(d *deployment) {
			d.produce(d.isolated(burstSize)...)
			d.kafkaSettings = ", start: latest"
		},
		"a time": func(d *deployment) {
			start := time.Now().Add(-time.Hour)
			records := d.records(d.isolated(burstSize))
			for _, record := range records {
				record.Timestamp = start.Add(-time.Minute)
			}
			d.kafka.ProduceExact(records...)
			d.burst()
			d.kafkaSettings = ", start: " + start.Format(time.RFC3339)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t)
			skip(d)
			d.start(2).burst()
			d.settle()
			since := d.status(0).Boards[0].CompleteFrom
			if age := time.Since(since); age < 0 || age > 2*time.Hour {
				t.Fatalf("complete from %v", since)
			}

			must(t, d.client.FlushAll(ctx).Err())
			d.settle()

			d.stopAll()
			must(t, d.client.FlushAll(ctx).Err())
			d.burst()
			d.start(1).settle()
			equal(t, "complete from, after two wipes", d.status(0).Boards[0].CompleteFrom.UnixMicro(), since.UnixMicro())
			d.finish()
		})
	}
}
