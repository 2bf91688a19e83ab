package mapping

import (
	"encoding/binary"
	"errors"
	"fmt"

	"rollrank/internal/mapping/payload"
	"rollrank/ranking"
)

// An identity is the bytes whose fingerprint stands for an event's ID or a
// streak's key in Redis. They are stored format: a change would count every
// remembered event again.
//
// Each part is its length in two big-endian bytes, then its text as
// value.AppendText spells it, so 42 and "42" agree. An ID goes on with a
// suffix for the index under each, unless it uses item, and then with one for
// the count, if its source has a streak. A suffix is a length of zero, which no
// part has, then its tag and eight big-endian bytes.
const (
	indexTag = 'i'
	countTag = 'c'
)

// MaxIDPartBytes is the longest part of an event's ID or a streak's key.
const MaxIDPartBytes = 1024

// identify sets the event's ID and its place in a streak.
func (m *Mapper) identify(source *sourceRules, index int, event *ranking.Event) *Rejection {
	if part, err := m.encodeParts(source.id); err != nil {
		return part.reject(ReasonBadID, err)
	}
	if source.indexInID {
		m.appendSuffix(indexTag, int64(index))
	}
	if source.streakCount == nil {
		event.ID = ranking.FingerprintOf(m.identity)
		return nil
	}
	count, err := m.streakCount(source.streakCount)
	if err != nil {
		return source.streakCount.reject(ReasonBadAmount, err)
	}
	m.appendSuffix(countTag, count)
	event.ID, event.Streak.Count = ranking.FingerprintOf(m.identity), count
	if part, err := m.encodeParts(source.streakKey); err == nil {
		event.Streak.Key = ranking.FingerprintOf(m.identity)
	} else if !errors.Is(err, errMissing) {
		return part.reject(ReasonBadID, err)
	}
	return nil
}

func (m *Mapper) streakCount(s *setting) (int64, error) {
	number, err := m.number(s)
	if err != nil {
		return 0, err
	}
	count, ok := number.Int64()
	if !ok || count < 0 || count > ranking.MaxScore {
		return 0, fmt.Errorf("%s is not a whole number from 0 to %d", number.Value().Describe(), ranking.MaxScore)
	}
	return count, nil
}

// encodeParts starts m.identity afresh. With an error comes the part at fault.
func (m *Mapper) encodeParts(parts []*setting) (*setting, error) {
	const lengthBytes = 2
	m.identity = m.identity[:0]
	for _, part := range parts {
		start := len(m.identity)
		var err error
		if m.identity, err = m.appendText(append(m.identity, 0, 0), part, MaxIDPartBytes); err != nil {
			return part, err
		}
		binary.BigEndian.PutUint16(m.identity[start:], uint16(len(m.identity)-start-lengthBytes))
	}
	return nil, nil
}

func (m *Mapper) appendSuffix(tag byte, n int64) {
	m.identity = binary.BigEndian.AppendUint64(append(m.identity, 0, 0, tag), uint64(n))
}

// appendText appends the spelling of a setting's value, which must be a scalar and not blank.
func (m *Mapper) appendText(dst []byte, s *setting, maxBytes int) ([]byte, error) {
	v, err := s.Eval(&m.env)
	switch {
	case err != nil:
		return dst, err
	case v.IsBlank():
		return dst, errMissing
	case v.Len() > maxBytes:
		return dst, tooLong(v.Len(), maxBytes)
	}
	longer, err := v.AppendText(dst)
	if length := len(longer) - len(dst); length > maxBytes {
		return dst, tooLong(length, maxBytes)
	}
	return longer, err
}

func tooLong(length, limit int) error {
	return fmt.Errorf("%w: it has %d bytes, and the limit is %d", payload.ErrTooLarge, length, limit)
}
