package config

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A container image may have no zone files.

	"rollrank/ranking"
)

const (
	day = 24 * time.Hour
	// longestDays keeps sums of durations and times from overflowing.
	longestDays = 36500
)

var durationParts = regexp.MustCompile(`^(?:([0-9]+(?:\.[0-9]+)?)d)?([0-9].*[a-z])?$`)

func (v value) duration(fallback time.Duration) time.Duration {
	text := v.text("")
	if text == "" {
		return fallback
	}
	if parts := durationParts.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.ParseFloat(cmp.Or(parts[1], "0"), 64)
		rest, err := time.ParseDuration(cmp.Or(parts[2], "0s"))
		if err == nil && days+rest.Hours()/24 <= longestDays {
			return time.Duration(days*float64(day)) + rest
		}
	}
	v.fail("%q is not a duration: write a number with the unit d, h, m or s, as in 7d or 1h30m, up to %dd", text, longestDays)
	return fallback
}

func (v value) zone(fallback *time.Location) *time.Location {
	name := v.text("")
	if name == "" {
		return fallback
	}
	zone, err := time.LoadLocation(name)
	// Local would let instances disagree on what day it is.
	if err != nil || name == "Local" {
		v.fail("%q is not a time zone: use an IANA name such as Asia/Shanghai, America/New_York or UTC", name)
		return fallback
	}
	return zone
}

var instantLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"}

// instant reads a time, in zone unless it names an offset. A date is its first moment.
func (v value) instant(zone *time.Location) time.Time {
	text := v.text("")
	if text == "" {
		return time.Time{}
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		// A board knows when a day starts even where a clock change skips midnight.
		days := ranking.Board{Window: ranking.Window{Unit: ranking.UnitDay, Length: 1}, Zone: zone}
		start, _ := days.Bounds(ranking.Period(date.Unix() / int64(day.Seconds())))
		return start
	}
	for _, layout := range instantLayouts {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
			return at
		}
	}
	v.fail("%q is not a time: write it as in 2030-12-24, 2030-12-24 20:00 or 2030-12-24T20:00:00+08:00", text)
	return time.Time{}
}
