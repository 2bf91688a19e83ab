package ranking

import (
	"cmp"
	"strconv"
)

// Partition is one log of events.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Number)) }

// Compare orders partitions by topic, then number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Number, other.Number))
}
