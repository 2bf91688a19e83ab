package consumer

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// fetchBytes is what all brokers together are asked for, as they store it.
	fetchBytes      = 1 << 20
	leastFetchBytes = 16 << 10
	// decodedFetchBytes is about the most that their replies take in memory. A few rounds are held at once.
	decodedFetchBytes = 16 << 20
	// recordBytes is about what a record takes beside its contents.
	recordBytes = 200
	// expansionDecay lets one unusual batch shrink only the next few dozen fetches.
	expansionDecay = 0.9
)

// fetchSize asks for less where records expand a lot, since Kafka's limits count compressed bytes.
type fetchSize struct {
	brokers int

	mutex sync.Mutex
	// expansion is the most memory that a byte of a recent batch became.
	expansion float64
}

// newFetchSize assumes the worst until batches have been seen.
func newFetchSize(brokers int) *fetchSize {
	const wellCompressed = 200
	return &fetchSize{brokers: brokers, expansion: wellCompressed}
}

// OnFetchBatchRead is a kgo.HookFetchBatchRead.
func (f *fetchSize) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.expansion = max(f.expansion, float64(batch.UncompressedBytes+batch.NumRecords*recordBytes)/float64(batch.CompressedBytes+1))
}

// next is the limit of each broker's next reply, which has one whole batch at least.
func (f *fetchSize) next() int32 {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	total := min(fetchBytes, decodedFetchBytes/f.expansion)
	f.expansion = max(1, f.expansion*expansionDecay)
	return int32(max(int(total)/f.brokers, leastFetchBytes))
}
