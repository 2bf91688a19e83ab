package payload

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"rollrank/internal/mapping/value"
)

var (
	// ErrUnknownSchema is wrapped by the error for a schema that the registry
	// says it does not have, or that cannot be parsed.
	ErrUnknownSchema = errors.New("unusable schema")
	// ErrUnavailable is wrapped by the error for any other failure of the
	// registry. It says nothing about the record, which must be tried again.
	ErrUnavailable = errors.New("schema registry")

	errUnframed = errors.New("the value is not in Schema Registry framing")
)

// A frame is a magic byte and a schema's ID or GUID. It precedes the payload or is in a header.
const (
	idMagic, idFrameBytes     = 0, 5
	guidMagic, guidFrameBytes = 1, 17
	frameHeader               = "__value_schema_id"
)

const (
	// A miss is believed only briefly, because a replica of the registry may lag.
	missLifetime = 5 * time.Second
	maxMisses    = 1024
	// pauseAfterMiss holds a flood of bad IDs to 50 requests a second.
	pauseAfterMiss = 20 * time.Millisecond
	maxReferences  = 1000
)

// Registry fetches schemas and keeps them. It is safe for concurrent use.
type Registry struct {
	client *sr.Client

	// turn admits one fetch at a time, and guards the fields below.
	turn      chan struct{}
	schemas   map[string]*schema
	misses    map[string]miss
	notBefore time.Time
}

type miss struct {
	err     error
	expires time.Time
}

// schema has at most one of its fields set, and with neither is JSON.
type schema struct {
	avro  *avroType
	proto *protoFile
}

// NewRegistry connects to nothing until a schema is needed.
func NewRegistry(client *sr.Client) *Registry {
	return &Registry{client: client, turn: make(chan struct{}, 1), schemas: map[string]*schema{}, misses: map[string]miss{}}
}

// Framed decodes the wanted parts of a record's value by its writer's schema.
func (d *Decoder) Framed(ctx context.Context, registry *Registry, record *kgo.Record, shape *Shape) (value.Value, error) {
	if err := checkSize(record.Value); err != nil {
		return value.Value{}, err
	}
	framed, inHeader := record.Value, false
	for _, header := range record.Headers {
		if header.Key == frameHeader {
			framed, inHeader = header.Value, true
		}
	}
	frame, rest, err := splitFrame(framed)
	if err != nil {
		return value.Value{}, err
	}
	writer := d.schemas[string(frame)]
	if writer == nil {
		if writer, err = registry.schema(ctx, string(frame)); err != nil {
			return value.Value{}, err
		}
		if d.schemas == nil {
			d.schemas = map[string]*schema{}
		}
		d.schemas[string(frame)] = writer
	}
	var message *protoMessage
	if writer.proto != nil {
		if message, rest, err = writer.proto.choose(rest); err != nil {
			return value.Value{}, err
		}
	}
	if inHeader {
		rest = record.Value
	}
	switch {
	case message != nil:
		return d.protobuf(rest, message, shape)
	case writer.avro != nil:
		return d.avroRoot(rest, writer.avro, shape)
	default:
		return d.JSON(rest, shape)
	}
}

func splitFrame(data []byte) (frame, rest []byte, err error) {
	switch {
	case len(data) >= idFrameBytes && data[0] == idMagic:
		return data[:idFrameBytes], data[idFrameBytes:], nil
	case len(data) >= guidFrameBytes && data[0] == guidMagic:
		return data[:guidFrameBytes], data[guidFrameBytes:], nil
	default:
		return nil, nil, errUnframed
	}
}

func (r *Registry) schema(ctx context.Context, frame string) (*schema, error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, unavailable(ctx.Err())
	}
	if known := r.schemas[frame]; known != nil {
		return known, nil
	}
	if missed := r.misses[frame]; time.Now().Before(missed.expires) {
		return nil, missed.err
	}
	select {
	case <-time.After(time.Until(r.notBefore)):
	case <-ctx.Done():
		return nil, unavailable(ctx.Err())
	}
	fetched, err := r.fetch(ctx, frame)
	if err == nil {
		r.schemas[frame] = fetched
	} else if errors.Is(err, ErrUnknownSchema) {
		if len(r.misses) >= maxMisses {
			clear(r.misses)
		}
		r.misses[frame] = miss{err: err, expires: time.Now().Add(missLifetime)}
		r.notBefore = time.Now().Add(pauseAfterMiss)
	}
	return fetched, err
}

func (r *Registry) fetch(ctx context.Context, frame string) (*schema, error) {
	id, name, _, err := new(sr.ConfluentHeader).DecodeIDOrGUID([]byte(frame))
	if err != nil {
		return nil, errUnframed
	}
	var root sr.SubjectSchema
	if name != "" {
		root, err = r.client.SchemaByGUID(ctx, name)
	} else {
		name = fmt.Sprint(id)
		root.Schema, err = r.client.SchemaByID(ctx, id)
	}
	if isCode(err, sr.ErrSchemaNotFound) {
		return nil, fmt.Errorf("%w %s: the registry does not have it", ErrUnknownSchema, name)
	}
	if err := checkReply(&root, err); err != nil {
		return nil, err
	}
	if root.Type == sr.TypeJSON {
		return &schema{}, nil
	}
	imports, err := r.imports(ctx, nil, root.References, map[sr.SchemaReference]bool{})
	if errors.Is(err, ErrUnavailable) {
		return nil, err
	}
	var parsed schema
	switch {
	case err != nil:
	case root.Type == sr.TypeProtobuf:
		parsed.proto, err = parseProto(root.Schema.Schema, imports)
	default:
		parsed.avro, err = parseAvro(root.Schema.Schema, imports)
	}
	if err != nil {
		return nil, fmt.Errorf("%w %s: %.200s", ErrUnknownSchema, name, err.Error())
	}
	return &parsed, nil
}

// imported is a schema that another refers to.
type imported struct{ name, text string }

// imports appends the schemas behind references, each after those that it needs.
func (r *Registry) imports(ctx context.Context, list []imported, references []sr.SchemaReference, seen map[sr.SchemaReference]bool) ([]imported, error) {
	for _, reference := range references {
		if seen[reference] {
			continue
		}
		if seen[reference] = true; len(seen) > maxReferences {
			return nil, fmt.Errorf("it has more than %d references", maxReferences)
		}
		found, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if isCode(err, sr.ErrSubjectNotFound) || isCode(err, sr.ErrVersionNotFound) {
			return nil, fmt.Errorf("the registry does not have its reference %q, version %d", reference.Subject, reference.Version)
		}
		if err := checkReply(&found, err); err != nil {
			return nil, err
		}
		if list, err = r.imports(ctx, list, found.References, seen); err != nil {
			return nil, err
		}
		list = append(list, imported{name: reference.Name, text: found.Schema.Schema})
	}
	return list, nil
}

// isCode looks for the registry's own error code. A plain 404 is not enough:
// a wrong URL gives that for every schema.
func isCode(err error, code *sr.Error) bool {
	reply, ok := errors.AsType[*sr.ResponseError](err)
	return ok && reply.StatusCode == http.StatusNotFound && reply.ErrorCode == code.Code
}

func checkReply(reply *sr.SubjectSchema, err error) error {
	switch {
	case err != nil:
		return unavailable(err)
	case reply.Schema.Schema == "":
		return unavailable(errors.New("its reply holds no schema: check schema_registry.url"))
	default:
		return nil
	}
}

func unavailable(err error) error {
	reply, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	// The body is left out, as a proxy may echo the credentials in it.
	hint := ""
	switch reply.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		hint = ": check the credentials under schema_registry"
	case http.StatusNotFound:
		hint = ": check schema_registry.url"
	}
	return fmt.Errorf("%w: %s answered %d %s%s", ErrUnavailable, reply.URL, reply.StatusCode, http.StatusText(reply.StatusCode), hint)
}
