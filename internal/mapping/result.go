// Package mapping turns Kafka records into ranking events, as the sources and
// boards of a configuration say.
package mapping

import (
	"fmt"

	"rollrank/internal/mapping/payload"
	"rollrank/ranking"
)

// Reason is why an event was dead-lettered: a header value and a metric label.
type Reason string

// The reasons.
const (
	ReasonMalformed     Reason = "malformed"
	ReasonTooLarge      Reason = "too_large"
	ReasonUnknownSchema Reason = "unknown_schema"
	ReasonBadID         Reason = "bad_id"
	ReasonBadTime       Reason = "bad_time"
	ReasonFuture        Reason = "future"
	ReasonBadAmount     Reason = "bad_amount"
	ReasonBadMember     Reason = "bad_member"
	ReasonNoMember      Reason = "no_member"
	ReasonBadExpression Reason = "bad_expression"
	// ReasonTooLate is given by the consumer, once the ledger has been asked.
	ReasonTooLate Reason = "too_late"
)

// Reasons lists every Reason, so that each metric series exists from the start.
var Reasons = []Reason{
	ReasonMalformed, ReasonTooLarge, ReasonUnknownSchema, ReasonBadID, ReasonBadTime, ReasonFuture,
	ReasonBadAmount, ReasonBadMember, ReasonNoMember, ReasonBadExpression, ReasonTooLate,
}

// Rejection is why an event cannot be counted.
type Rejection struct {
	Reason Reason
	// Cause is for a person, and is short whatever the event held.
	Cause string
}

// TooLarge is the rejection of a record that is too large even to be read.
func TooLarge(bytes int64) *Rejection {
	return &Rejection{Reason: ReasonTooLarge, Cause: fmt.Sprintf("the record has %d bytes, and the limit for a value is %d", bytes, payload.MaxBytes)}
}

// Result is what became of one event. Event holds only when the event was
// neither filtered nor rejected, and then has at least one entry. Event.Source
// always holds.
type Result struct {
	Event    ranking.Event
	Filtered bool
	// FilterCause says, for a person, what filtered the event.
	FilterCause string
	Rejection   *Rejection
	// Skipped lists the boards that the event had no member or scope for.
	Skipped []int
}
