package fetch

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"rollrank/ranking"
)

// admit adds cursors to the fetcher if this broker's log still holds all that
// they have read (KIP-320). A truncated log gives the same offsets to other
// records, which a fetch alone would not show.
func (f *fetcher) admit(ctx context.Context, cursors []*cursor) error {
	ends := f.epochEnds(ctx, slices.DeleteFunc(slices.Clone(cursors), (*cursor).lacksEpochs))
	var unanswered []*cursor
	for _, cursor := range cursors {
		end, answered := ends[cursor.partition]
		err := kerr.ErrorForCode(end.ErrorCode)
		switch {
		case cursor.lacksEpochs():
			f.cursors = append(f.cursors, cursor)
		case !answered || curable(err):
			unanswered = append(unanswered, cursor)
		case err != nil:
			return failure(cursor.partition, err)
		// A broker that has no record of the epoch answers -1, which proves nothing.
		case end.EndOffset >= 0 && end.EndOffset < cursor.next.Offset:
			return failure(cursor.partition, &kgo.ErrDataLoss{
				Topic: cursor.partition.Topic, Partition: cursor.partition.Number,
				ConsumedTo: cursor.next.Offset, ConsumedToEpoch: cursor.next.Epoch,
				ResetTo: end.EndOffset, ResetToEpoch: end.LeaderEpoch,
			})
		default:
			f.cursors = append(f.cursors, cursor)
		}
	}
	f.findLeaders(unanswered)
	return nil
}

func (c *cursor) lacksEpochs() bool { return c.next.Epoch < 0 || c.leaderEpoch < 0 }

type epochEnd = kmsg.OffsetForLeaderEpochResponseTopicPartition

// epochEnds asks where each cursor's epoch ends. It leaves out those that got no answer.
func (f *fetcher) epochEnds(ctx context.Context, cursors []*cursor) map[ranking.Partition]epochEnd {
	if len(cursors) == 0 {
		return nil
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	for name, cursors := range byTopic(cursors) {
		topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: name}
		for _, cursor := range cursors {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: cursor.partition.Number, CurrentLeaderEpoch: cursor.leaderEpoch, LeaderEpoch: cursor.next.Epoch,
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	ends := map[ranking.Partition]epochEnd{}
	response, err := request.RequestWith(ctx, f.client.Broker(int(f.broker)))
	switch {
	case err == nil:
		for _, topic := range response.Topics {
			for _, end := range topic.Partitions {
				ends[ranking.Partition{Topic: topic.Topic, Number: end.Partition}] = end
			}
		}
	case f.neverAnswers(ctx, request):
		for _, cursor := range cursors {
			ends[cursor.partition] = epochEnd{EndOffset: -1}
		}
	default:
		f.warn(ctx, "cannot check for a truncated log; trying again", "broker", f.broker, "err", err)
	}
	return ends
}

// neverAnswers is true of servers that report leader epochs but lack this request.
func (f *fetcher) neverAnswers(ctx context.Context, request kmsg.Request) bool {
	ask := kmsg.NewPtrApiVersionsRequest()
	ask.ClientSoftwareName, ask.ClientSoftwareVersion = "rollrank", "1"
	versions, err := ask.RequestWith(ctx, f.client.Broker(int(f.broker)))
	return err == nil && versions.ErrorCode == 0 && !kversion.FromApiVersionsResponse(versions).HasKey(request.Key())
}
