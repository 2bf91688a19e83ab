package value

import (
	"strings"
	"testing"
	"time"
)

func TestTimes(t *testing.T) {
	shanghai := time.FixedZone("", 8*3600)
	for want, texts := range map[string][]string{
		"2023-12-25T00:00:00Z": {
			"1703462400", "1703462400000", "1703462400000000", "1703462400000000000", "1.7034624e12",
			"2023-12-25T00:00:00Z", "2023-12-25t00:00:00z", "2023-12-24T19:00:00-05:00", "2023-12-25T05:30:00+0530", "2023-12-25 00:00:00+00",
			"2023-12-25 08:00:00", "2023-12-25T08:00:00", "2023-12-25 08:00", "2023/12/25 8:00", "2023-12-25 00:00:00 UTC",
			"2023-12-25 00:00:00 +0000 UTC", "25.12.2023 08:00", "12/25/2023 8:00:00 AM", "25/12/2023 08:00", "Mon, 25 Dec 2023 00:00:00 GMT",
			"Dec 25, 2023, 12:00 am UTC", "2023年12月25日 08:00",
		},
		"2023-12-25T00:00:00.25Z": {"1703462400.25", "1703462400250", "1703462400250.0", "2023-12-25 08:00:00,250", "2023-12-25T08:00:00.25+08:00"},
		"2023-12-24T16:00:00Z":    {"2023-12-25", "2023/12/25", "25-Dec-2023", "25 December 2023", " 2023-12-25 "},
		"2024-01-31T16:00:00Z":    {"2024-2-1", "01.02.2024"},
		"2024-02-01T16:00:00Z":    {"02/02/2024"},
		"2016-12-31T23:59:59Z":    {"2016-12-31T23:59:60Z"},
		"day or the month":        {"01/02/2024", "1-2-2024 10:00"},
		"before 1990":             {"20231225", "0", "-1703462400", "45285.5", "170346240000"},
		"is not a time":           {"soon", "2023-02-30", "2023-12-25 24:00", "2023-12-25 08:00 CST", "25/12/23", "2023-12-25 13:00 PM", "1e30"},
	} {
		for _, text := range texts {
			v := String(text)
			at, err := v.AsTime(shanghai, ByMagnitude)
			if err == nil && at.UTC().Format(time.RFC3339Nano) != want || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s is %s, %v; want %s", text, at.UTC(), err, want)
			}
		}
	}
}

func TestTimeUnitOverridesMagnitude(t *testing.T) {
	v := Int(20231225).Value()
	if at, err := v.AsTime(time.UTC, time.Millisecond); err != nil || at.UnixMilli() != 20231225 {
		t.Errorf("got %s, %v", at, err)
	}
}

func TestDateWithNoMidnightKeepsItsDay(t *testing.T) {
	santiago, err := time.LoadLocation("America/Santiago")
	if err != nil {
		t.Fatal(err)
	}
	v := String("2023-09-03")
	if at, err := v.AsTime(santiago, ByMagnitude); err != nil || at.In(santiago).Format(time.DateTime) != "2023-09-03 01:00:00" {
		t.Errorf("got %s, %v", at, err)
	}
}
