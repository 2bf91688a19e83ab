package ranking

import (
	"fmt"
	"strings"
	"time"
)

var (
	atDateLayouts = []string{time.DateOnly, "20060102"}
	atTimeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"}
)

// PeriodNamed reads a date, a date-time or a period's label. Empty means now.
func (b *Board) PeriodNamed(at string, now time.Time) (Period, error) {
	if at == "" {
		return b.PeriodAt(now), nil
	}
	period, ok := b.ParseLabel(at)
	if !ok {
		var instant time.Time
		instant, ok = b.instantNamed(at, now)
		period = b.PeriodAt(instant)
	}
	if !ok {
		return 0, fmt.Errorf("at must be a date (%s), a date-time (%s) or a period's label (%s), not %.40q",
			now.In(b.Zone).Format(time.DateOnly), now.In(b.Zone).Format(time.RFC3339), b.Label(b.PeriodAt(now)), at)
	}
	const firstYear, lastYear = 1969, 2500
	if year := b.wallClock(period).Year(); year < firstYear || year > lastYear {
		return 0, fmt.Errorf("at must be from the year 1970 to %d, not %q", lastYear, at)
	}
	return period, nil
}

// instantNamed takes a date for that day's last moment so far, which makes a
// 24h board at a date cover that date.
func (b *Board) instantNamed(at string, now time.Time) (time.Time, bool) {
	for _, layout := range atDateLayouts {
		if date, err := time.Parse(layout, at); err == nil {
			days := Board{Window: Window{Unit: UnitDay, Length: 1}, Zone: b.Zone}
			day := Period(floorDiv(date.Unix(), secondsPerDay))
			if day == days.PeriodAt(now) {
				return now, true
			}
			return days.startOf(day + 1).Add(-time.Second), true
		}
	}
	if !strings.Contains(at, "T") {
		at = strings.Replace(at, " ", "T", 1)
	}
	// A zone's plus sign arrives as a space from a URL in which it was not escaped.
	at = strings.Replace(at, " ", "+", 1)
	for _, layout := range atTimeLayouts {
		if instant, err := time.ParseInLocation(layout, at, b.Zone); err == nil {
			return instant, true
		}
	}
	return time.Time{}, false
}
