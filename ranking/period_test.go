package ranking

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"rollrank/internal/test/model"
	"rollrank/internal/test/testenv"
)

func TestPeriodsTileTimeAndMatchTheModel(t *testing.T) {
	t.Parallel()
	// Santiago and Beirut skip midnight, Havana repeats it, and Lord Howe moves by half an hour.
	zones := []string{"UTC", "Asia/Shanghai", "America/Santiago", "America/Havana", "Asia/Beirut", "Australia/Lord_Howe", "Pacific/Kiritimati"}
	rapid.Check(t, func(t *rapid.T) {
		window, err := ParseWindow(rapid.SampledFrom([]string{"hour", "day", "week", "month"}).Draw(t, "window"))
		testenv.Must(t, err)
		board := Board{Window: window}
		board.Zone, err = time.LoadLocation(rapid.SampledFrom(zones).Draw(t, "zone"))
		testenv.Must(t, err)
		expected := model.Board{Window: window.String(), Zone: board.Zone}
		first := board.PeriodAt(time.Unix(rapid.Int64Range(1e9, 2e9).Draw(t, "second"), 0))
		for period := first; period < first+370; period++ {
			start, end := board.Bounds(period)
			last := end.Add(-time.Microsecond)
			if board.PeriodAt(start) != period || board.PeriodAt(last) != period || board.PeriodAt(end) != period+1 {
				t.Fatalf("period %s has bounds %s and %s", board.Label(period), start, end)
			}
			if label := board.Label(period); label != expected.Label(start) || label != expected.Label(last) {
				t.Fatalf("%s is labelled %s, want %s", start, label, expected.Label(start))
			}
			if parsed, ok := board.ParseLabel(board.Label(period)); !ok || parsed != period {
				t.Fatalf("label %s reads back as %d, want %d", board.Label(period), parsed, period)
			}
		}
	})
}

func TestParseWindowRefusesWhatIsNotOne(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "0d", "367d", "169h", "7", "1w", "-7d", "7 d", "days"} {
		if window, err := ParseWindow(text); err == nil {
			t.Errorf("%q was read as %v", text, window)
		}
	}
}
