package consumer

import "rollrank/internal/mapping"

// The headers that a dead letter carries beside those of the original record.
const (
	HeaderReason    = "rollrank-reason"
	HeaderError     = "rollrank-error"
	HeaderTopic     = "rollrank-topic"
	HeaderPartition = "rollrank-partition"
	HeaderOffset    = "rollrank-offset"
	// HeaderTimestamp is the original record's timestamp in Unix milliseconds. A
	// redriven record keeps it, because a topic may stamp records on arrival.
	HeaderTimestamp = mapping.HeaderTimestamp
	// HeaderOmitted marks a letter that was too large for the dead-letter topic,
	// and so holds only these headers. The record is at its original offset.
	HeaderOmitted = "rollrank-omitted"
)

// LetterHeaders lists them all.
var LetterHeaders = []string{HeaderReason, HeaderError, HeaderTopic, HeaderPartition, HeaderOffset, HeaderTimestamp, HeaderOmitted}
