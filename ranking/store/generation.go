package store

import "time"

// Generation is the IDs that were counted in one stretch of time.
type Generation struct {
	Number   int       `json:"number"`
	ClosedAt time.Time `json:"closed_at"`
	// Due has where each partition ended when the dedup window had passed. A copy of
	// one of the IDs may be waiting anywhere before that, however long the backlog.
	Due map[string]LogEnd `json:"due,omitempty"`
}

// LogEnd is the offset after the last record of a partition.
type LogEnd struct {
	Offset  int64  `json:"offset"`
	TopicID string `json:"topic_id"`
}

// OldestRemembered is the number of the oldest generation that is not forgotten.
func (s *SourceState) OldestRemembered() int {
	if len(s.Closed) > 0 {
		return s.Closed[0].Number
	}
	return s.Generation
}

// BringBackTo undoes the times that a clock which was ahead has left.
func (s *SourceState) BringBackTo(now time.Time) {
	s.OpenedAt = now
	for i := range s.Closed {
		if s.Closed[i].ClosedAt.After(now) {
			s.Closed[i].ClosedAt = now
		}
	}
}

// mostGenerations fits the byte that tags each ID. At the limit, the present generation stays open.
const mostGenerations = 250

// CanCloseGeneration reports whether the tags have room for another.
func (s *SourceState) CanCloseGeneration() bool { return s.Generation-s.Purged < mostGenerations }

// CloseGeneration starts the next one.
func (s *SourceState) CloseGeneration(now time.Time) {
	s.Closed = append(s.Closed, Generation{Number: s.Generation, ClosedAt: now})
	s.Generation, s.OpenedAt = s.Generation+1, now
}
