package value

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ByMagnitude is the unit of a Unix time whose size is to decide.
const ByMagnitude time.Duration = 0

var (
	errNotTime = errors.New("is not a time: use Unix time or RFC 3339, or give its layout with date()")
	errTooOld  = errors.New("would be before 1990 as a Unix time: set time_unit if it is one, or else give its layout with date()")
	errSwapped = errors.New(`could have the day or the month first: give its layout, as in date(x, "02/01/2006")`)
)

// AsTime reads a time, a Unix time in unit, or a date that is in zone unless it names its own.
func (v Value) AsTime(zone *time.Location, unit time.Duration) (time.Time, error) {
	if v.Kind() == KindTime {
		return v.time(), nil
	}
	at, err := time.Time{}, errNotTime
	if n, ok := v.AsNumber(); ok {
		at, err = unixTime(n, unit)
	} else if v.Kind() == KindString {
		at, err = parseDate(v.text(), zone)
	}
	if err != nil {
		return at, fmt.Errorf("%s %w", v.Describe(), err)
	}
	return at, nil
}

func unixTime(n Number, unit time.Duration) (time.Time, error) {
	const (
		start1990 = 631152000
		// 10^11 is the year 5138 in seconds, and 1973 in milliseconds.
		maxGuessedSeconds = 1e11
		maxSeconds        = 1 << 55
	)
	var part int64
	whole, ok := n.Int64()
	if !ok {
		floor := n.Floor()
		if whole, ok = floor.Int64(); !ok {
			return time.Time{}, errNotTime
		}
		part, _ = n.add(floor.Neg()).mul(Uint(uint64(time.Second))).Trunc().Int64()
	}
	guessed := unit == ByMagnitude
	if guessed {
		unit = time.Second
		for rest := whole; rest >= maxGuessedSeconds && unit > time.Nanosecond; rest /= 1000 {
			unit /= 1000
		}
	}
	perSecond := int64(time.Second / unit)
	seconds := whole / perSecond
	switch {
	case guessed && seconds < start1990:
		return time.Time{}, errTooOld
	case seconds > maxSeconds || seconds < -maxSeconds:
		return time.Time{}, errNotTime
	}
	return time.Unix(seconds, whole%perSecond*int64(unit)+part/perSecond), nil
}

var (
	// A date, then optionally a clock reading with seconds, a fraction, AM or PM, and a zone.
	dateAndClock = regexp.MustCompile(`(?i)^(.+?)(?:(?:T|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([AP]M)? ?(Z|UTC|GMT)?(?:([+-])(\d\d):?([0-5]\d)?(?: UTC)?)?)?$`)

	// 01/02/2024 fits two of these layouts, and is refused for it.
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2006年1月2日", "2.1.2006", "2/1/2006", "1/2/2006", "2-1-2006", "1-2-2006",
		"2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Mon, 2 Jan 2006",
	}
)

func parseDate(text string, zone *time.Location) (time.Time, error) {
	const longest = 64
	if len(text) > longest {
		return time.Time{}, errNotTime
	}
	// The two spellings that real topics use skip the regular expression.
	if len(text) == len(time.DateTime) {
		if reading, err := time.Parse(time.DateTime, text); err == nil {
			return wall(reading, zone), nil
		}
	} else if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	parts := dateAndClock.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return time.Time{}, errNotTime
	}
	day, err := parseDay(parts[1])
	if err != nil {
		return day, err
	}
	return withClock(day, parts[2:], zone)
}

func parseDay(text string) (day time.Time, err error) {
	err = errNotTime
	for _, layout := range dateLayouts {
		reading, failure := time.Parse(layout, text)
		switch {
		case failure != nil:
		case strings.HasPrefix(layout, "2006"):
			return reading, nil
		case err == nil && !reading.Equal(day):
			return day, errSwapped
		default:
			day, err = reading, nil
		}
	}
	return day, err
}

// withClock applies the groups of dateAndClock that follow the date.
func withClock(day time.Time, groups []string, zone *time.Location) (time.Time, error) {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // A group that did not match is 0.
		return n
	}
	hour, minute, second := number(groups[0]), number(groups[1]), number(groups[2])
	nanos := number((groups[3] + "000000000")[:9])
	meridiem, utc, sign, offsetHours, offsetMinutes := groups[4], groups[5], groups[6], number(groups[7]), number(groups[8])
	if hour > 23 || minute > 59 || second > 60 || offsetHours > 23 || meridiem != "" && hour > 12 {
		return day, errNotTime
	}
	if meridiem != "" {
		hour %= 12
		if strings.EqualFold(meridiem, "PM") {
			hour += 12
		}
	}
	if utc != "" || sign != "" {
		zone = time.FixedZone("", number(sign+"1")*(offsetHours*3600+offsetMinutes*60))
	}
	// A leap second stays in its own day.
	return wall(time.Date(day.Year(), day.Month(), day.Day(), hour, minute, min(second, 59), nanos, time.UTC), zone), nil
}

// wall is the instant at which the clocks of zone show what reading shows in UTC.
// Where they skip that reading at midnight, it keeps to the same date.
func wall(reading time.Time, zone *time.Location) time.Time {
	year, month, day := reading.Date()
	hour, minute, second := reading.Clock()
	at := time.Date(year, month, day, hour, minute, second, reading.Nanosecond(), zone)
	if hour == 0 && at.Day() != day {
		_, at = at.ZoneBounds()
	}
	return at
}
