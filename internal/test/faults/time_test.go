package faults

import (
	"testing"
	"time"

	"rollrank/internal/test/testenv"
)

func TestOutageLongerThanTheDedupWindow(t *testing.T) {
	t.Parallel()
	d := deploy(t, withClock).start(1)
	before := d.isolated(burstSize)
	d.send(before...)
	d.settle()
	// A day closes their generation, so it is overdue when the outage ends.
	d.letPass(day)
	d.settle()
	testenv.Until(t, "a generation is closed", func() bool { return d.stateHas(`"closed_at"`) })
	d.stopAll()

	d.burst()
	d.send(before...)
	d.letPass(5 * day)
	d.burst()

	// Upkeep has every chance to forget before the backlog is written.
	d.proxy.refuse(callOf(dedupEvents))
	d.start(2)
	testenv.Until(t, "the generation has fallen due", func() bool { return d.stateHas(`"due"`) })
	d.proxy.await(refusal, d.proxy.count(refusal))
	d.proxy.refuse(nil)
	d.settle()
	d.proxy.await(string(forgetIDs), 0)
	d.finish()
	d.noDeadLetters()
}

func TestInstancesWhoseClocksDiffer(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	for _, offset := range []time.Duration{40 * day, -40 * day} {
		d.add("ROLLRANK_TEST_LOCAL_CLOCK=" + testenv.WriteFile(t, "clock", offset.String()))
	}
	d.awaitBalance()
	d.burst()
	d.settle()
	for _, running := range d.instances {
		running.AwaitMetric(1, "rollrank_events_total", "outcome=applied")
	}
	// Each has now had its turns at upkeep.
	d.awaitRise(d.metric(stateLoads, "script=load_state")+12, stateLoads, "script=load_state")
	equal(t, "sweeps", d.proxy.count(string(removeSets)), 0)
	d.finish()
	d.noDeadLetters()
}

const stateLoads = "rollrank_script_duration_seconds_count"

// The clock passes each midnight with no traffic. Gifts dated a millisecond either side follow, late.
func TestMidnights(t *testing.T) {
	t.Parallel()
	for name, calendar := range map[string]struct {
		zone, firstDay string
	}{
		"a day of 23 hours":     {"America/New_York", "2031-03-08"},
		"a day of 25 hours":     {"America/New_York", "2031-11-01"},
		"a day with no 00:00":   {"America/Santiago", "2022-09-10"},
		"a year end in week 53": {"Asia/Shanghai", "2032-12-31"},
		"a year end in week 1":  {"Pacific/Kiritimati", "2030-12-29"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, withClock, inZone(calendar.zone), withBoards(streamers, regulars, gifters, newcomer))
			noon, err := time.ParseInLocation(time.DateTime, calendar.firstDay+" 12:00:00", d.zone)
			must(t, err)
			d.letPass(time.Until(noon))
			d.start(1)
			for range 3 {
				must(t, d.trySend(200))
				d.awaitCaughtUp()
				midnight := d.now().Truncate(time.Hour)
				for today := d.label(gifters, midnight); d.label(gifters, midnight) == today; {
					midnight = midnight.Add(time.Hour)
				}
				d.letPass(midnight.Sub(d.now()))
				d.settle()

				last, first := d.load.fresh(gifts, midnight), d.load.fresh(gifts, midnight)
				last.At, first.At = midnight.UnixMilli()-1, midnight.UnixMilli()
				d.send(first, last)
				d.letPass(12 * time.Hour)
			}
			d.finish()
			d.noDeadLetters()
		})
	}
}

func TestLateEventsLandOnTheirOwnDays(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.keep = 10 * day
	d.start(2).burst()
	d.settle()
	var late []gift
	for age := range 45 {
		late = append(late, d.load.draw(20, d.now().Add(-time.Duration(age)*day))...)
	}
	d.send(late...)
	d.finish()
	d.noDeadLetters()
}
