package consumer

import (
	"log/slog"
	"testing"

	"rollrank/internal/test/testenv"
	"rollrank/ranking"
	"rollrank/ranking/store"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	silent = slog.New(slog.DiscardHandler)
	gifts  = ranking.Partition{Topic: "gifts"}
)

func positionsAt(offset int64, partitions ...ranking.Partition) store.Positions {
	positions := store.Positions{}
	for _, partition := range partitions {
		positions[partition] = []store.Position{{Offset: offset}}
	}
	return positions
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
