package fetch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	pollRecords = 4096
	pollBytes   = 1 << 20
	// pollSpacing keeps steady traffic from costing Kafka and Redis a request for
	// every few events. An event that comes after a pause does not wait for it.
	pollSpacing = 2 * time.Millisecond
)

// poller gathers the records of replies into polls, and delivers them.
type poller struct {
	cluster *cluster
	decoder *decoder
	deliver func(Poll) error

	runs     []Records
	records  []kgo.Record
	pointers []*kgo.Record
	// passed is the part of cluster.available that has been decoded.
	passed int64
	// backlog is what the last poll reported.
	backlog int64
}

func newPoller(cluster *cluster, decoder *decoder, deliver func(Poll) error) *poller {
	return &poller{
		cluster: cluster, decoder: decoder, deliver: deliver,
		records: make([]kgo.Record, 0, pollRecords), pointers: make([]*kgo.Record, 0, pollRecords),
	}
}

// run delivers until ctx ends, or deliver or a batch fails.
func (p *poller) run(ctx context.Context) error {
	for {
		var first reply
		select {
		case first = <-p.cluster.replies:
		case <-ctx.Done():
			return ctx.Err()
		}
		began := time.Now()
		if err := p.addWaiting(ctx, first); err != nil {
			return err
		}
		if len(p.records) == 0 && (p.backlog == 0 || p.unread() > 0) {
			continue
		}
		if err := p.flush(ctx); err != nil {
			return err
		}
		if p.backlog == 0 {
			sleep(ctx, pollSpacing-time.Since(began))
		}
	}
}

// addWaiting adds a reply, and those of other brokers that are ready too.
func (p *poller) addWaiting(ctx context.Context, next reply) error {
	for others := concurrentFetches; ; others-- {
		if next.err != nil {
			return p.failAfterFlush(ctx, next.err)
		}
		for i := range next.slices {
			if err := p.addSlice(ctx, next.broker, &next.slices[i]); err != nil {
				return err
			}
		}
		if others == 0 {
			return nil
		}
		select {
		case next = <-p.cluster.replies:
		default:
			return nil
		}
	}
}

func (p *poller) addSlice(ctx context.Context, broker int32, slice *logSlice) error {
	position := slice.from
	for i := range slice.batches {
		batch := &slice.batches[i]
		for record, err := range p.decoder.records(ctx, broker, slice.partition, batch, position) {
			if err != nil {
				return p.failAfterFlush(ctx, failure(slice.partition, fmt.Errorf("decode the batch at offset %d: %w", batch.FirstOffset, err)))
			}
			p.add(slice, record)
			p.passed, position = p.passed+record.Offset+1-position, record.Offset+1
			if len(p.records) == pollRecords || p.decoder.held >= pollBytes {
				if err := p.flush(ctx); err != nil {
					return err
				}
			}
		}
	}
	p.passed += slice.to - position
	return nil
}

func (p *poller) add(slice *logSlice, record *kgo.Record) {
	if len(p.runs) == 0 || p.runs[len(p.runs)-1].Partition != slice.partition {
		p.runs = append(p.runs, Records{Partition: slice.partition, TopicID: slice.topicID})
	}
	p.records = append(p.records, *record)
	p.pointers = append(p.pointers, &p.records[len(p.records)-1])
	run, end := &p.runs[len(p.runs)-1], len(p.pointers)
	run.Records = p.pointers[end-len(run.Records)-1 : end : end]
}

func (p *poller) unread() int64 { return max(0, p.cluster.available.Load()-p.passed) }

// failAfterFlush delivers what came before a failure, so that an operator who
// skips a damaged batch does not skip the sound records ahead of it too.
func (p *poller) failAfterFlush(ctx context.Context, err error) error {
	if len(p.records) == 0 {
		return err
	}
	return cmp.Or(p.flush(ctx), err)
}

func (p *poller) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p.backlog = p.unread()
	err := p.deliver(Poll{Runs: p.runs, Backlog: p.backlog})
	// A stale record would keep a large value alive.
	clear(p.records)
	p.runs, p.records, p.pointers = p.runs[:0], p.records[:0], p.pointers[:0]
	p.decoder.recycle()
	return err
}
