package fetch

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// largestZstdWindow is the most that Kafka accepts, and what level 22 uses.
// The decoder allocates the window that a batch declares.
const largestZstdWindow = 128 << 20

// decompressor opens one stream at a time, and keeps each codec's buffers for the next.
type decompressor struct {
	source bytes.Reader
	gzip   gzip.Reader
	snappy snappyReader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

func newDecompressor() (*decompressor, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(largestZstdWindow))
	return &decompressor{lz4: lz4.NewReader(nil), zstd: decoder}, err
}

func (d *decompressor) close() { d.zstd.Close() }

func (d *decompressor) open(compressed []byte, codec kgo.CompressionCodecType) (io.Reader, error) {
	d.source.Reset(compressed)
	switch codec {
	case kgo.CodecNone:
		return &d.source, nil
	case kgo.CodecGzip:
		return &d.gzip, d.gzip.Reset(&d.source)
	case kgo.CodecSnappy:
		d.snappy.reset(compressed)
		return &d.snappy, nil
	case kgo.CodecLz4:
		d.lz4.Reset(&d.source)
		return d.lz4, nil
	case kgo.CodecZstd:
		return d.zstd, d.zstd.Reset(&d.source)
	default:
		return nil, fmt.Errorf("compression codec %d is unknown", codec)
	}
}
