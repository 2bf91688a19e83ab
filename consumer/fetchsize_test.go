package consumer

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestFetchesShrinkWhileRecordsExpandALot(t *testing.T) {
	t.Parallel()
	const brokers = 2
	size := newFetchSize(brokers)
	after := func(fetches, expansion int) (limit int) {
		for range fetches {
			size.OnFetchBatchRead(kgo.BrokerMetadata{}, "a", 0, kgo.FetchBatchMetrics{NumRecords: 100, CompressedBytes: 10_000, UncompressedBytes: 10_000 * expansion})
			limit = int(size.next())
		}
		return limit
	}
	if limit := after(50, 3); limit*brokers != fetchBytes {
		t.Errorf("ordinary records are fetched %d bytes at a time", limit)
	}
	if limit := after(1, 150); limit*brokers*150 > decodedFetchBytes {
		t.Errorf("records that expand 150 times are fetched %d bytes at a time", limit)
	}
	if limit := after(50, 3); limit*brokers != fetchBytes {
		t.Errorf("fetches stay at %d bytes once records are ordinary again", limit)
	}
}
