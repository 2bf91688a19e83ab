package ranking

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// Unit is the length of one period.
type Unit string

// The units.
const (
	UnitHour  Unit = "hour"
	UnitDay   Unit = "day"
	UnitWeek  Unit = "week"
	UnitMonth Unit = "month"
	UnitAll   Unit = "all"
)

// Window is the stretch of time that one board key covers: Length periods of
// Unit. A calendar window has Length 1.
type Window struct {
	Unit   Unit
	Length int
}

const (
	maxRollingDays  = 366
	maxRollingHours = 168
	secondsPerHour  = 3600
	secondsPerDay   = 24 * secondsPerHour
	// Day 0, 1970-01-01, is three days after a Monday.
	epochWeekday = 3
)

var rollingWindow = regexp.MustCompile(`^([1-9][0-9]{0,5})([dh])$`)

// ParseWindow reads a window as the configuration spells it.
func ParseWindow(text string) (Window, error) {
	switch unit := Unit(text); unit {
	case UnitHour, UnitDay, UnitWeek, UnitMonth, UnitAll:
		return Window{Unit: unit, Length: 1}, nil
	}
	match := rollingWindow.FindStringSubmatch(text)
	if match == nil {
		return Window{}, fmt.Errorf("%q is not a window: use days (7d), hours (24h), or hour, day, week, month or all", text)
	}
	length, _ := strconv.Atoi(match[1])
	unit, longest := UnitDay, maxRollingDays
	if match[2] == "h" {
		unit, longest = UnitHour, maxRollingHours
	}
	if length > longest {
		return Window{}, fmt.Errorf("window %s is too long: the limit is %d%s", text, longest, match[2])
	}
	return Window{Unit: unit, Length: length}, nil
}

// Rolling reports whether an event belongs to more than one period.
func (w Window) Rolling() bool { return w.Length > 1 }

func (w Window) String() string {
	if w.Rolling() {
		return fmt.Sprintf("%d%c", w.Length, w.Unit[0])
	}
	return string(w.Unit)
}

// Period numbers a board's hours, days, weeks or months from 1970. A rolling
// window goes by the number of its last period.
type Period int32

// PeriodAt is the period that holds an instant.
func (b *Board) PeriodAt(at time.Time) Period {
	switch b.Window.Unit {
	case UnitHour:
		return Period(floorDiv(at.Unix(), secondsPerHour))
	case UnitDay:
		return Period(b.dayAt(at))
	case UnitWeek:
		return Period(floorDiv(b.dayAt(at)+epochWeekday, 7))
	case UnitMonth:
		year, month, _ := at.In(b.Zone).Date()
		return Period((year-1970)*12 + int(month) - 1)
	default:
		return 0
	}
}

func (b *Board) dayAt(at time.Time) int64 {
	_, offset := at.In(b.Zone).Zone()
	return floorDiv(at.Unix()+int64(offset), secondsPerDay)
}

// Bounds is the half-open stretch of time that the key of a period covers. An
// all-time board spans its campaign, or else 2000 to 2100.
func (b *Board) Bounds(period Period) (start, end time.Time) {
	if b.Window.Unit != UnitAll {
		return b.startOf(period - Period(b.Window.Length) + 1), b.startOf(period + 1)
	}
	start, end = b.From, b.Until
	if start.IsZero() {
		start = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	if end.IsZero() {
		end = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return start, end
}

func (b *Board) startOf(period Period) time.Time {
	wall := b.wallClock(period)
	if b.Window.Unit == UnitHour {
		return wall.In(b.Zone)
	}
	start := time.Date(wall.Year(), wall.Month(), wall.Day(), 0, 0, 0, 0, b.Zone)
	// Where a clock change skips or repeats midnight, time.Date may pick either side of it.
	if b.PeriodAt(start) < period {
		_, start = start.ZoneBounds()
	} else if before := start.Add(-time.Second); b.PeriodAt(before) >= period {
		_, offset := before.Zone()
		start = wall.Add(-time.Duration(offset) * time.Second).In(b.Zone)
	}
	return start
}

// wallClock is the calendar reading at which a period starts, held as UTC.
func (b *Board) wallClock(period Period) time.Time {
	switch b.Window.Unit {
	case UnitHour:
		return time.Unix(int64(period)*secondsPerHour, 0).UTC()
	case UnitWeek:
		return time.Unix((int64(period)*7-epochWeekday)*secondsPerDay, 0).UTC()
	case UnitMonth:
		return time.Date(1970, time.Month(period+1), 1, 0, 0, 0, 0, time.UTC)
	default:
		return time.Unix(int64(period)*secondsPerDay, 0).UTC()
	}
}

var labelLayouts = map[Unit]string{UnitHour: "2006010215", UnitDay: "20060102", UnitMonth: "200601"}

// Label is the last part of a period's key: 20231225, 2023122513, 2023W52, 202312 or all.
func (b *Board) Label(period Period) string {
	switch b.Window.Unit {
	case UnitAll:
		return string(UnitAll)
	case UnitWeek:
		year, week := b.wallClock(period).ISOWeek()
		return fmt.Sprintf("%dW%02d", year, week)
	default:
		return b.wallClock(period).Format(labelLayouts[b.Window.Unit])
	}
}

// ParseLabel is the inverse of Label.
func (b *Board) ParseLabel(label string) (Period, bool) {
	var wall time.Time
	switch b.Window.Unit {
	case UnitAll:
	case UnitWeek:
		var year, week int
		_, _ = fmt.Sscanf(label, "%dW%d", &year, &week)
		// 4 January is always in week 1.
		wall = time.Date(year, 1, 4+7*(week-1), 0, 0, 0, 0, time.UTC)
	default:
		wall, _ = time.Parse(labelLayouts[b.Window.Unit], label)
	}
	// A label that did not parse fails the round trip.
	period := (&Board{Window: b.Window, Zone: time.UTC}).PeriodAt(wall)
	return period, b.Label(period) == label
}

// Neither is a period of any real date.
const (
	BeforeAllPeriods Period = -1_000_000
	AfterAllPeriods  Period = 8_000_000
)

// NewestExpired is the latest period that is past Keep at now.
func (b *Board) NewestExpired(now time.Time) Period {
	switch {
	case b.Keep == KeepForever:
		return BeforeAllPeriods
	case b.Window.Unit != UnitAll:
		return max(b.PeriodAt(now.Add(-b.Keep))-1, BeforeAllPeriods)
	case !b.Until.IsZero() && !now.Before(b.Until.Add(b.Keep)):
		return 0
	default:
		return BeforeAllPeriods
	}
}

func floorDiv(a, b int64) int64 {
	if a < 0 {
		return (a - b + 1) / b
	}
	return a / b
}
