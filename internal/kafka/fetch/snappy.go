package fetch

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/s2"
)

const (
	// Java's producer writes this header, and then blocks with their lengths.
	// Other producers write a single block.
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = 16
	// largestWholeBlock is the most that is decompressed at once.
	largestWholeBlock = 8 << 20
)

// snappyReader reads both of the forms that snappy has in Kafka.
type snappyReader struct {
	blocks []byte
	xerial bool
	// decoded is the unread part of buffer, or of a page of large.
	decoded []byte
	buffer  []byte
	large   *largeBlock
	err     error
}

func (r *snappyReader) reset(compressed []byte) {
	*r = snappyReader{blocks: compressed, buffer: r.buffer}
	if len(compressed) >= xerialHeaderSize && bytes.HasPrefix(compressed, []byte(xerialMagic)) {
		r.blocks, r.xerial = compressed[xerialHeaderSize:], true
	}
}

func (r *snappyReader) Read(into []byte) (int, error) {
	for len(r.decoded) == 0 && r.err == nil {
		if r.large != nil && !r.large.done() {
			r.decoded, r.err = r.large.nextPage()
		} else {
			r.err = r.openBlock()
		}
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(into, r.decoded)
	r.decoded = r.decoded[n:]
	return n, nil
}

func (r *snappyReader) openBlock() error {
	if len(r.blocks) == 0 {
		return io.EOF
	}
	block := r.blocks
	if r.xerial {
		if len(block) < 4 || int64(binary.BigEndian.Uint32(block)) > int64(len(block)-4) {
			return s2.ErrCorrupt
		}
		r.blocks = block[4:]
		block = r.blocks[:binary.BigEndian.Uint32(block)]
	}
	r.blocks, r.large = r.blocks[len(block):], nil
	size, err := s2.DecodedLen(block)
	if err != nil {
		return err
	}
	if size > largestWholeBlock {
		r.large, err = newLargeBlock(block)
		return err
	}
	r.buffer, err = s2.Decode(r.buffer[:cap(r.buffer)], block)
	r.decoded = r.buffer
	return err
}
