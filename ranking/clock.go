package ranking

import "time"

// clockReading is what Redis's clock said, and when.
type clockReading struct {
	redis, local time.Time
}

// Now is Redis's time as of the last Refresh, carried forward. All instances
// share it, so they agree on today whatever their own clocks say.
func (s *Store) Now() time.Time {
	if s.options.Clock != nil {
		return s.options.Clock()
	}
	reading := s.clock.Load()
	if reading == nil {
		return s.localNow()
	}
	return reading.redis.Add(time.Since(reading.local))
}

// surelyNow is the earlier of Redis's time and this machine's. What cannot be
// undone waits for it, so one clock that jumps ahead removes nothing.
func (s *Store) surelyNow() time.Time {
	now, local := s.Now(), s.localNow()
	if local.Before(now) {
		return local
	}
	return now
}

func (s *Store) localNow() time.Time {
	switch {
	case s.options.LocalClock != nil:
		return s.options.LocalClock()
	case s.options.Clock != nil:
		return s.options.Clock()
	default:
		return time.Now()
	}
}
