package main

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/test/testenv"
)

const partitions = 12

const recordsAtOnce = 100_000

var bulkBuffer = kgo.MaxBufferedRecords(recordsAtOnce)

// backlog is some traffic, waiting in a topic.
type backlog struct {
	topic string
	gifts []gift
}

// backlog produces traffic the first time that it is asked for.
func (b *bench) backlog(t testenv.T, tr traffic) backlog {
	if made, ok := b.backlogs[tr]; ok {
		return made
	}
	made := backlog{topic: b.kafka.Topic(partitions), gifts: tr.generate(b.began)}
	b.produce(t, testenv.Connect(t, b.kafka.Brokers...).NewClient(bulkBuffer), made.topic, tr, made.gifts)
	b.backlogs[tr] = made
	return made
}

func (b *bench) produce(t testenv.T, producer *kgo.Client, topic string, tr traffic, gifts []gift) {
	for gifts := range slices.Chunk(gifts, recordsAtOnce) {
		records := make([]*kgo.Record, len(gifts))
		for i := range gifts {
			records[i] = tr.record(topic, &gifts[i])
		}
		testenv.Must(t, producer.ProduceSync(b.ctx, records...).FirstErr())
	}
}

// discardBacklogs deletes those that none of the remaining workloads needs.
func (b *bench) discardBacklogs(remaining []workload) {
	for tr, made := range b.backlogs {
		if !slices.ContainsFunc(remaining, func(w workload) bool { return w.traffic == tr || w.before == tr }) {
			b.kafka.DeleteTopic(made.topic)
			delete(b.backlogs, tr)
		}
	}
}
