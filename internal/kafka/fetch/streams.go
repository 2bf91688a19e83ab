package fetch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// largestWindow bounds what a codec must hold at once: zstd's window, or a block of snappy.
const largestWindow = 128 << 20

func openStream(compressed []byte, codec kgo.CompressionCodecType) (io.ReadCloser, error) {
	source := bytes.NewReader(compressed)
	switch codec {
	case kgo.CodecGzip:
		return gzip.NewReader(source)
	case kgo.CodecLz4:
		return io.NopCloser(lz4.NewReader(source)), nil
	case kgo.CodecZstd:
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case kgo.CodecSnappy:
		return io.NopCloser(newSnappyBlocks(compressed)), nil
	default:
		return nil, fmt.Errorf("compression %d is not known", codec)
	}
}

// snappyBlocks reads snappy as Kafka has it: one block, or from Java's producer a header and blocks with their lengths.
type snappyBlocks struct {
	blocks  []byte
	framed  bool
	decoded bytes.Reader
}

func newSnappyBlocks(compressed []byte) *snappyBlocks {
	const magic, headerLength = "\x82SNAPPY\x00", 16
	if len(compressed) >= headerLength && bytes.HasPrefix(compressed, []byte(magic)) {
		return &snappyBlocks{blocks: compressed[headerLength:], framed: true}
	}
	return &snappyBlocks{blocks: compressed}
}

func (s *snappyBlocks) Read(into []byte) (int, error) {
	for s.decoded.Len() == 0 && len(s.blocks) > 0 {
		length := len(s.blocks)
		if s.framed {
			if length < 4 || int(binary.BigEndian.Uint32(s.blocks)) > length-4 {
				return 0, s2.ErrCorrupt
			}
			length, s.blocks = int(binary.BigEndian.Uint32(s.blocks)), s.blocks[4:]
		}
		if size, _ := s2.DecodedLen(s.blocks[:length]); size > largestWindow {
			return 0, fmt.Errorf("a block of snappy expands to %d bytes, and the limit is %d", size, largestWindow)
		}
		block, err := s2.Decode(nil, s.blocks[:length])
		if err != nil {
			return 0, err
		}
		s.decoded.Reset(block)
		s.blocks = s.blocks[length:]
	}
	return s.decoded.Read(into)
}
