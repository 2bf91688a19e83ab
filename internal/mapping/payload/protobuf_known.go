package payload

import (
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"rollrank/internal/mapping/value"
)

// unwrapperOf says how a well-known message becomes a scalar, given all of its
// fields in order. It is nil for any other message.
func unwrapperOf(message protoreflect.MessageDescriptor) func([]value.Item) (value.Value, error) {
	fields := message.Fields().Len()
	switch {
	case message.FullName() == "google.protobuf.Timestamp" && fields == 2:
		return func(fields []value.Item) (value.Value, error) {
			return value.Time(time.Unix(integer(&fields[0]), integer(&fields[1]))), nil
		}
	case message.FullName() == "confluent.type.Decimal" && fields == 3:
		return func(fields []value.Item) (value.Value, error) {
			var buffer [16]byte
			unscaled, err := fields[0].Value.AppendText(buffer[:0])
			if err != nil {
				return value.Value{}, err
			}
			number, err := value.Decimal(unscaled, int(integer(&fields[2])))
			return number.Value(), err
		}
	case message.ParentFile().Path() == "google/protobuf/wrappers.proto" && fields == 1:
		return func(fields []value.Item) (value.Value, error) { return fields[0].Value, nil }
	default:
		return nil
	}
}

func integer(field *value.Item) int64 {
	number, ok := field.Value.AsNumber()
	if !ok {
		return 0
	}
	n, _ := number.Int64()
	return n
}
