package ranking

import (
	"bytes"
	"hash/maphash"
)

// names numbers byte strings in the order of their first use, each within a
// group. It takes about a third of the memory of a map and holds no pointers,
// which lets a million members wait to be scored.
type names struct {
	text    []byte
	entries []nameEntry
	// slots is an open hash table of numbers plus 1, under the high bits of their hashes.
	slots []uint32
}

type nameEntry struct {
	// end is where the name ends in text.
	end, group int32
}

const (
	nameNumberBits = 24
	nameNumberMask = 1<<nameNumberBits - 1
)

var nameSeed = maphash.MakeSeed()

func (n *names) at(number int32) []byte {
	start := int32(0)
	if number > 0 {
		start = n.entries[number-1].end
	}
	return n.text[start:n.entries[number].end]
}

// number adds the name if it is new. There is room for 16 million.
func (n *names) number(group int32, name []byte) int32 {
	if 4*len(n.entries) >= 3*len(n.slots) {
		n.slots = make([]uint32, max(2*len(n.slots), 16))
		for number, entry := range n.entries {
			slot, tag := n.find(entry.group, n.at(int32(number)))
			*slot = tag | uint32(number+1)
		}
	}
	slot, tag := n.find(group, name)
	if *slot == 0 {
		n.text = append(n.text, name...)
		n.entries = append(n.entries, nameEntry{end: int32(len(n.text)), group: group})
		*slot = tag | uint32(len(n.entries))
	}
	return int32(*slot&nameNumberMask) - 1
}

// find returns the name's slot, or the empty one that it would take.
func (n *names) find(group int32, name []byte) (slot *uint32, tag uint32) {
	const oddMultiplier = 0x9e3779b97f4a7c15
	hash := maphash.Bytes(nameSeed, name) + uint64(group)*oddMultiplier
	tag = uint32(hash>>32) &^ nameNumberMask
	for at := hash; ; at++ {
		slot = &n.slots[at&uint64(len(n.slots)-1)]
		number := int32(*slot&nameNumberMask) - 1
		if *slot == 0 || *slot&^nameNumberMask == tag && n.entries[number].group == group && bytes.Equal(n.at(number), name) {
			return slot, tag
		}
	}
}

func (n *names) bytes() int { return cap(n.text) + 8*cap(n.entries) + 4*len(n.slots) }
