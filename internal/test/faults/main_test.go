package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"rollrank/internal/test/testenv"
)

var (
	ctx  = context.Background()
	must = testenv.Must
	seed = rand.Uint64()
)

func TestMain(m *testing.M) {
	if text := os.Getenv("FAULT_SEED"); text != "" {
		var err error
		if seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			fmt.Fprintln(os.Stderr, "FAULT_SEED:", err)
			os.Exit(2)
		}
	}
	fmt.Printf("FAULT_SEED=%d\n", seed)
	// The tests mostly wait, so more run at once than there are cores. -parallel overrides this.
	_ = flag.Set("test.parallel", "6")
	testenv.Main(m)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func says(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Fatalf("no %q in:\n%s", phrase, output)
		}
	}
}
