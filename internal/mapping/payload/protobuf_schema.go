package payload

import (
	"context"
	"embed"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"rollrank/internal/mapping/value"
)

// builtInImports declares types that registries let a schema import with no reference.
//
//go:embed imports
var builtInImports embed.FS

// Confluent's older serializers register a map as a repeated message with this
// option, which no compiler accepts. A reserved name carries the mark instead.
var mapEntryOption = regexp.MustCompile(`option\s+map_entry\s*=\s*true\s*;`)

const mapEntryMark = "map_entry"

var errMessageIndex = errors.New("not Protobuf of its schema: the message index names no message")

// protoFile is the messages declared in a file, or directly inside a message.
type protoFile struct {
	messages []*protoMessage
}

type protoMessage struct {
	nested protoFile
	fields []protoField
	// unwrap is set for a well-known type that stands for one scalar.
	unwrap func(fields []value.Item) (value.Value, error)
}

// protoField caches a descriptor's answers, which are too slow to ask per event.
type protoField struct {
	name            string
	number          protowire.Number
	kind            protoreflect.Kind
	wireType        protowire.Type
	repeated, isMap bool
	// rivals are the other fields of its oneof.
	rivals  []protowire.Number
	absent  value.Value
	message *protoMessage
	enum    protoreflect.EnumValueDescriptors
}

func parseProto(text string, imports []imported) (*protoFile, error) {
	const rootName = "<schema>"
	sources := map[string]string{rootName: text}
	for _, reference := range imports {
		sources[reference.name] = reference.text
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		Accessor: func(name string) (io.ReadCloser, error) {
			if source, ok := sources[name]; ok {
				return io.NopCloser(strings.NewReader(mapEntryOption.ReplaceAllString(source, `reserved "`+mapEntryMark+`";`))), nil
			}
			return builtInImports.Open(path.Join("imports", name))
		},
	})}
	// Not the caller's context: a cancelled compilation would pass for a bad schema.
	files, err := compiler.Compile(context.Background(), rootName)
	if err != nil {
		return nil, err
	}
	file := protoTypes{}.file(files[0].Messages())
	return &file, nil
}

// choose follows the message indexes that start data.
func (f *protoFile) choose(data []byte) (message *protoMessage, rest []byte, err error) {
	count, size := binary.Varint(data)
	if size <= 0 || count < 0 || len(f.messages) == 0 {
		return nil, nil, errMessageIndex
	}
	// No indexes at all is short for the first message.
	message, data = f.messages[0], data[size:]
	for range count {
		index, size := binary.Varint(data)
		if size <= 0 || index < 0 || index >= int64(len(f.messages)) {
			return nil, nil, errMessageIndex
		}
		message, data = f.messages[index], data[size:]
		f = &message.nested
	}
	return message, data, nil
}

// protoTypes has the messages so far, which may refer to each other in cycles.
type protoTypes map[protoreflect.FullName]*protoMessage

func (t protoTypes) file(declared protoreflect.MessageDescriptors) protoFile {
	var file protoFile
	for i := range declared.Len() {
		// Indexes count the messages in the schema's text, not those that maps imply.
		if !declared.Get(i).IsMapEntry() {
			file.messages = append(file.messages, t.message(declared.Get(i)))
		}
	}
	return file
}

func (t protoTypes) message(descriptor protoreflect.MessageDescriptor) *protoMessage {
	if known := t[descriptor.FullName()]; known != nil {
		return known
	}
	message := &protoMessage{unwrap: unwrapperOf(descriptor)}
	t[descriptor.FullName()] = message
	message.nested = t.file(descriptor.Messages())
	for i := range descriptor.Fields().Len() {
		message.fields = append(message.fields, t.field(descriptor.Fields().Get(i)))
	}
	return message
}

var wireTypes = map[protoreflect.Kind]protowire.Type{
	protoreflect.Fixed32Kind: protowire.Fixed32Type, protoreflect.Sfixed32Kind: protowire.Fixed32Type, protoreflect.FloatKind: protowire.Fixed32Type,
	protoreflect.Fixed64Kind: protowire.Fixed64Type, protoreflect.Sfixed64Kind: protowire.Fixed64Type, protoreflect.DoubleKind: protowire.Fixed64Type,
	protoreflect.StringKind: protowire.BytesType, protoreflect.BytesKind: protowire.BytesType, protoreflect.MessageKind: protowire.BytesType,
	protoreflect.GroupKind: protowire.StartGroupType,
	// The others are varints, which is the zero Type.
}

func (t protoTypes) field(descriptor protoreflect.FieldDescriptor) protoField {
	field := protoField{
		name: string(descriptor.Name()), number: descriptor.Number(),
		kind: descriptor.Kind(), wireType: wireTypes[descriptor.Kind()],
		repeated: descriptor.IsList(), isMap: descriptor.IsMap(),
	}
	if oneof := descriptor.ContainingOneof(); oneof != nil {
		for i := range oneof.Fields().Len() {
			if number := oneof.Fields().Get(i).Number(); number != field.number {
				field.rivals = append(field.rivals, number)
			}
		}
	}
	if descriptor.Enum() != nil {
		field.enum = descriptor.Enum().Values()
	}
	switch {
	case descriptor.Message() != nil:
		field.message = t.message(descriptor.Message())
		field.isMap = field.isMap || field.repeated && descriptor.Message().ReservedNames().Has(mapEntryMark)
	case descriptor.HasDefault():
		field.absent = field.fromDefault(descriptor.Default())
	case !descriptor.HasPresence():
		field.absent = field.scalar(&wireField{})
	}
	return field
}

func (f *protoField) fromDefault(declared protoreflect.Value) value.Value {
	switch v := declared.Interface().(type) {
	case bool:
		return value.Bool(v)
	case int32, int64:
		return value.Int(declared.Int()).Value()
	case uint32, uint64:
		return value.Uint(declared.Uint()).Value()
	case float32:
		return value.Float(float64(v), 32)
	case float64:
		return value.Float(v, 64)
	case protoreflect.EnumNumber:
		return f.scalar(&wireField{word: uint64(v)})
	case []byte:
		return value.String(string(v))
	default:
		return value.String(declared.String())
	}
}
