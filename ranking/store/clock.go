package store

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
		return s.LocalNow()
	}
	return reading.redis.Add(time.Since(reading.local))
}

// SurelyNow is the earlier of Redis's time and this machine's. What cannot be
// undone waits for it, so one clock that jumps ahead removes nothing.
func (s *Store) SurelyNow() time.Time {
	now, local := s.Now(), s.LocalNow()
	if local.Before(now) {
		return local
	}
	return now
}

// LocalNow is this machine's time.
func (s *Store) LocalNow() time.Time {
	switch {
	case s.options.LocalClock != nil:
		return s.options.LocalClock()
	case s.options.Clock != nil:
		return s.options.Clock()
	default:
		return time.Now()
	}
}
