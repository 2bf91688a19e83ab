package query

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"
)

// membersPerPile bounds an export's memory to some tens of megabytes.
const membersPerPile = 200_000

// exportSorter sorts a scan and drops its repeats. A large board is dealt by
// member into piles on disk, so that a member's repeats meet in one pile. Each
// pile is sorted in memory, and then they are merged.
type exportSorter struct {
	compare func(a, b scored) int
	adding  sync.Mutex
	// held is the whole of a board that needs no piles.
	held  []scored
	piles []*pile
}

func newExportSorter(expected, pileSize int, compare func(a, b scored) int) (*exportSorter, error) {
	s := &exportSorter{compare: compare}
	for expected > pileSize && len(s.piles)*pileSize < expected {
		file, err := os.CreateTemp("", "rollrank-export-")
		if err != nil {
			s.close()
			return nil, fmt.Errorf("a board of %d members is sorted in temporary files; set TMPDIR to a writable folder: %w", expected, err)
		}
		// Without a name, the file goes even if the process is killed.
		_ = os.Remove(file.Name())
		s.piles = append(s.piles, &pile{file: file, buffer: bufio.NewReadWriter(bufio.NewReader(file), bufio.NewWriter(file))})
	}
	return s, nil
}

func (s *exportSorter) close() {
	for _, p := range s.piles {
		_ = p.file.Close()
		_ = os.Remove(p.file.Name())
	}
}

func (s *exportSorter) add(entries []scored) error {
	s.adding.Lock()
	defer s.adding.Unlock()
	if s.piles == nil {
		s.held = append(s.held, entries...)
		return nil
	}
	for _, entry := range entries {
		// Seeded apart from ShardOf, which has already dealt the members once.
		if err := s.piles[xxh3.HashStringSeed(entry.member, 1)%uint64(len(s.piles))].write(entry); err != nil {
			return err
		}
	}
	return nil
}

// sort returns how many distinct members were added.
func (s *exportSorter) sort() (total int, err error) {
	if s.piles == nil {
		s.held = s.sortDistinct(s.held)
		return len(s.held), nil
	}
	for _, p := range s.piles {
		if err := p.rewrite(s.sortDistinct); err != nil {
			return 0, err
		}
		total += p.unread
	}
	return total, nil
}

func (s *exportSorter) sortDistinct(entries []scored) []scored {
	seen := make(map[string]struct{}, len(entries))
	entries = slices.DeleteFunc(entries, func(entry scored) bool {
		known := len(seen)
		seen[entry.member] = struct{}{}
		return len(seen) == known
	})
	slices.SortFunc(entries, s.compare)
	return entries
}

// each visits the sorted entries.
func (s *exportSorter) each(visit func(scored) error) error {
	for _, entry := range s.held {
		if err := visit(entry); err != nil {
			return err
		}
	}
	// queue has the piles that are not used up, by their heads.
	var queue []*pile
	advance := func(p *pile) (err error) {
		if p.unread > 0 {
			p.head, err = p.read()
			at, _ := slices.BinarySearchFunc(queue, p, func(a, b *pile) int { return s.compare(a.head, b.head) })
			queue = slices.Insert(queue, at, p)
		}
		return err
	}
	for _, p := range s.piles {
		if err := advance(p); err != nil {
			return err
		}
	}
	for len(queue) > 0 {
		p := queue[0]
		queue = slices.Delete(queue, 0, 1)
		if err := visit(p.head); err != nil {
			return err
		}
		if err := advance(p); err != nil {
			return err
		}
	}
	return nil
}

// pile is a temporary file of entries, each a score, a length and a member.
type pile struct {
	file    *os.File
	buffer  *bufio.ReadWriter
	unread  int
	head    scored
	scratch []byte
}

func (p *pile) write(entry scored) error {
	p.unread++
	p.scratch = binary.LittleEndian.AppendUint64(p.scratch[:0], math.Float64bits(entry.score))
	p.scratch = binary.LittleEndian.AppendUint32(p.scratch, uint32(len(entry.member)))
	p.scratch = append(p.scratch, entry.member...)
	_, err := p.buffer.Write(p.scratch)
	return err
}

func (p *pile) read() (scored, error) {
	p.unread--
	header, err := p.take(8 + 4)
	if err != nil {
		return scored{}, err
	}
	score := math.Float64frombits(binary.LittleEndian.Uint64(header))
	member, err := p.take(int(binary.LittleEndian.Uint32(header[8:])))
	return scored{member: string(member), score: score}, err
}

// take returns bytes that are valid until the pile is next used.
func (p *pile) take(count int) ([]byte, error) {
	p.scratch = slices.Grow(p.scratch[:0], count)[:count]
	_, err := io.ReadFull(p.buffer, p.scratch)
	return p.scratch, err
}

func (p *pile) rewind() error {
	flushErr := p.buffer.Flush()
	_, seekErr := p.file.Seek(0, io.SeekStart)
	p.buffer.Reader.Reset(p.file)
	return errors.Join(flushErr, seekErr)
}

// rewrite replaces what was written, and leaves the pile ready to be read.
func (p *pile) rewrite(change func([]scored) []scored) (err error) {
	if err := p.rewind(); err != nil {
		return err
	}
	entries := make([]scored, p.unread)
	for i := range entries {
		if entries[i], err = p.read(); err != nil {
			return err
		}
	}
	if err := p.rewind(); err != nil {
		return err
	}
	for _, entry := range change(entries) {
		if err := p.write(entry); err != nil {
			return err
		}
	}
	return p.rewind()
}
