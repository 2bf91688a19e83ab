package fetch

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/s2"
)

const (
	pageSize = 4 << 10
	// mostKept limits the pages that a block still needs, as compressed.
	mostKept = 96 << 20
)

// largeBlock decompresses one snappy block a page at a time, which no library
// does. A block may repeat bytes from any distance, and franz-go's producer
// does, so a sliding window is not enough. A first pass counts how much will be
// copied from each page. Until that has happened the page is kept, compressed
// on its own.
type largeBlock struct {
	elements []byte
	current  element

	size, written int
	filling       [pageSize]byte
	// owed is how many bytes will yet be copied from each page.
	owed []int
	// packed has the pages that are owed from, and kept is their size.
	packed  [][]byte
	kept    int
	scratch []byte
	cache   [256]struct {
		number int
		bytes  []byte
	}
}

// element is a literal, or else a copy of the bytes from distance back.
type element struct {
	literal          []byte
	length, distance int
}

// newLargeBlock also checks the block, so that nextPage can trust it. The
// block's own length must have passed s2.DecodedLen.
func newLargeBlock(block []byte) (*largeBlock, error) {
	size, used := binary.Uvarint(block)
	pages := int(size/pageSize) + 1
	b := &largeBlock{elements: block[used:], size: int(size), packed: make([][]byte, pages), owed: make([]int, pages)}
	written := 0
	for rest := b.elements; len(rest) > 0; {
		var next element
		next, rest = parseElement(rest)
		if next.length <= 0 || next.length > b.size-written || next.distance > written {
			return nil, s2.ErrCorrupt
		}
		if next.literal == nil {
			// A copy is 64 bytes at most, so it spans no more than two pages.
			from := written - next.distance
			inFirst := min(next.length, pageSize-from%pageSize)
			b.owed[from/pageSize] += inFirst
			b.owed[(from+next.length-1)/pageSize] += next.length - inFirst
		}
		written += next.length
	}
	if written != b.size {
		return nil, s2.ErrCorrupt
	}
	return b, nil
}

// parseElement returns an element of length 0 if the input is malformed.
func parseElement(input []byte) (parsed element, rest []byte) {
	const literal, shortCopy, mediumCopy, longCopy = 0, 1, 2, 3
	const longestInTag = 60
	kind, high := input[0]&0b11, int(input[0]>>2)
	// The tag is followed by a little-endian number of this many bytes.
	width := [...]int{literal: max(0, high+1-longestInTag), shortCopy: 1, mediumCopy: 2, longCopy: 4}[kind]
	if len(input) <= width {
		return element{}, nil
	}
	number := 0
	for i, digit := range input[1 : 1+width] {
		number |= int(digit) << (8 * i)
	}
	rest = input[1+width:]
	switch kind {
	case literal:
		if width == 0 {
			number = high
		}
		if number < 0 || number >= len(rest) {
			return element{}, nil
		}
		return element{literal: rest[:number+1], length: number + 1}, rest[number+1:]
	case shortCopy:
		parsed = element{length: 4 + high&0b111, distance: high>>3<<8 | number}
	default:
		parsed = element{length: 1 + high, distance: number}
	}
	if parsed.distance <= 0 {
		return element{}, nil
	}
	return parsed, rest
}

func (b *largeBlock) done() bool { return b.written == b.size }

// nextPage returns bytes that are valid until its next call.
func (b *largeBlock) nextPage() ([]byte, error) {
	number := b.written / pageSize
	page := b.filling[:min(pageSize, b.size-b.written)]
	for free := page; len(free) > 0; {
		if b.current.length == 0 {
			b.current, b.elements = parseElement(b.elements)
		}
		n := b.write(free[:min(len(free), b.current.length)])
		free, b.current.length, b.written = free[n:], b.current.length-n, b.written+n
	}
	if b.owed[number] > 0 {
		b.scratch = s2.Encode(b.scratch[:cap(b.scratch)], page)
		b.packed[number] = bytes.Clone(b.scratch)
		if b.kept += len(b.scratch); b.kept > mostKept {
			return nil, fmt.Errorf("a snappy block refers back to more than %d MiB at once", mostKept>>20)
		}
	}
	return page, nil
}

// write fills as much as it can from the current element.
func (b *largeBlock) write(into []byte) int {
	if b.current.literal != nil {
		b.current.literal = b.current.literal[copy(into, b.current.literal):]
		return len(into)
	}
	from := b.written - b.current.distance
	number := from / pageSize
	source := b.page(number)[from%pageSize:]
	into = into[:min(len(into), len(source))]
	// A copy may overlap its own output, which repeats the first distance bytes.
	for n := copy(into, source[:min(len(source), b.current.distance)]); n < len(into); {
		n += copy(into[n:], into[:n])
	}
	if b.owed[number] -= len(into); b.owed[number] == 0 {
		b.kept -= len(b.packed[number])
		b.packed[number] = nil
	}
	return len(into)
}

func (b *largeBlock) page(number int) []byte {
	if number == b.written/pageSize {
		return b.filling[:]
	}
	cached := &b.cache[number%len(b.cache)]
	if cached.bytes == nil || cached.number != number {
		// This decodes what nextPage encoded, so it cannot fail.
		cached.bytes, _ = s2.Decode(cached.bytes, b.packed[number])
		cached.number = number
	}
	return cached.bytes
}
