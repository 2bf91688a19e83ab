package model

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// View says which of the model's keys Redis should have.
type View struct {
	// Namespace is in a Cluster's hash tags. Empty means rollrank.
	Namespace string
	// Present says whether a board's period is in Redis: neither past keep, nor a
	// window that is yet to be built. Nil means that all are.
	Present func(board, label string) bool
	// OthersAbsent makes a key of any other period an extra one. Otherwise such
	// keys are left out.
	OthersAbsent bool
}

func (v View) present(key Key) bool { return v.Present == nil || v.Present(key.Board, key.Label) }

// Compare reads the model's boards from Redis, or from every master of a Cluster.
// The error lists missing, extra and wrong keys and members.
func (m *Model) Compare(ctx context.Context, client redis.UniversalClient, view View) error {
	stored, err := m.findKeys(ctx, client, view)
	if err != nil {
		return err
	}
	var found differences
	sets := m.Sets()
	for key := range sets {
		if view.present(key) && stored[key] == nil {
			found.add("missing key %s", key)
		}
	}
	var common []Key
	for key, names := range stored {
		_, expected := sets[key]
		switch {
		case !view.present(key) && !view.OthersAbsent:
		case !view.present(key) || !expected:
			found.add("extra key %s", key)
		case key.Scope != "" && len(names) > 1:
			found.add("scoped key %s is on several shards", key)
		default:
			common = append(common, key)
		}
	}
	const keysPerRoundTrip = 32
	for keys := range slices.Chunk(common, keysPerRoundTrip) {
		members, err := readSets(ctx, client, keys, stored)
		if err != nil {
			return err
		}
		for _, key := range keys {
			sets[key].compare(key, members[key], &found)
		}
	}
	return found.err()
}

func (s Set) compare(key Key, stored []redis.Z, found *differences) {
	scores := make(map[string]float64, len(stored))
	for _, z := range stored {
		member, _ := z.Member.(string)
		if _, twice := scores[member]; twice {
			found.add("%s: member %q is on several shards", key, member)
		}
		scores[member] = z.Score
	}
	want := s.Scores()
	for member := range scores {
		if _, ok := want[member]; !ok {
			found.add("%s: extra member %q with %f", key, member, scores[member])
		}
	}
	for member, score := range want {
		points, ok := scores[member]
		if s.board.Ties == "first" {
			points = math.Floor(points)
		}
		if !ok {
			found.add("%s: missing member %q with %d", key, member, score.Points)
		} else if points != float64(score.Points) {
			found.add("%s: member %q has %f, want %d", key, member, scores[member], score.Points)
		}
	}
	if s.board.Ties == "first" {
		s.compareTies(key, scores, found)
	}
}

// compareTies holds each member against the next one with equal points. The later
// one never leads, and is level only where a double cannot tell their times apart.
func (s Set) compareTies(key Key, scores map[string]float64, found *differences) {
	ranking := slices.DeleteFunc(s.Ranking(), func(standing Standing) bool {
		score, ok := scores[standing.Member]
		return !ok || math.Floor(score) != float64(standing.Points)
	})
	for i := 1; i < len(ranking); i++ {
		first, second := ranking[i-1], ranking[i]
		if first.Points != second.Points {
			continue
		}
		lead := scores[first.Member] - scores[second.Member]
		if s.board.ascending() {
			lead = -lead
		}
		gap := second.Micros - first.Micros
		if lead < 0 || gap == 0 && lead != 0 || lead == 0 && float64(gap) > s.board.tieResolution(first.Points) {
			found.add("%s: %q reached %d points %d µs before %q, but leads by %g", key, first.Member, first.Points, gap, second.Member, lead)
		}
	}
}

// tieResolution is two steps, in microseconds, of the bits that points leave free.
func (b *Board) tieResolution(points int64) float64 {
	const mantissaBits = 53
	freeBits := mantissaBits - bits.Len64(uint64(max(points, -points)))
	return 2 * math.Ldexp(float64(b.span().Microseconds()), -freeBits)
}

type differences struct {
	count int
	first []string
}

func (d *differences) add(format string, args ...any) {
	const shown = 20
	if d.count++; d.count <= shown {
		d.first = append(d.first, fmt.Sprintf(format, args...))
	}
}

func (d *differences) err() error {
	if d.count == 0 {
		return nil
	}
	slices.Sort(d.first)
	return fmt.Errorf("%w in %d places:\n%s", ErrDiffers, d.count, strings.Join(d.first, "\n"))
}

// ErrDiffers marks an error of Compare that is not a failure to read Redis.
var ErrDiffers = errors.New("the boards differ from the model")
