package payload

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/avro"
)

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroLong
	avroFloat
	avroDouble
	avroBytes
	avroFixed
	avroEnum
	avroUnion
	avroRecord
	avroArray
	avroMap
)

var avroKinds = map[string]avroKind{
	"null": avroNull, "boolean": avroBoolean, "int": avroLong, "long": avroLong, "float": avroFloat, "double": avroDouble,
	"bytes": avroBytes, "string": avroBytes, "fixed": avroFixed, "enum": avroEnum, "union": avroUnion,
	"record": avroRecord, "error": avroRecord, "array": avroArray, "map": avroMap,
}

var avroTimeUnits = map[string]time.Duration{"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}

// avroType is a schema with its names resolved, so it may have cycles.
type avroType struct {
	kind avroKind
	// names are a record's fields or an enum's symbols.
	names []string
	// children are a record's fields, a union's branches, or the one type in an array or map.
	children []*avroType
	size     int

	// The logical type, if any. A timestamp has a unit.
	decimal, date, local, uuid bool
	scale                      int
	unit                       time.Duration
}

func parseAvro(text string, imports []imported) (*avroType, error) {
	var cache avro.SchemaCache
	for _, reference := range imports {
		if _, err := parseLeniently(&cache, reference.text); err != nil {
			return nil, fmt.Errorf("reference %s: %w", reference.name, err)
		}
	}
	parsed, err := parseLeniently(&cache, text)
	if err != nil {
		return nil, err
	}
	return avroNames{}.resolve(parsed.Root(), "")
}

// parseLeniently takes what registries take though Avro's rules do not: a hyphen
// in a namespace, or a default of the wrong type. Neither affects the bytes.
func parseLeniently(cache *avro.SchemaCache, text string) (*avro.Schema, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, err
	}
	dropDefaults(tree)
	lean, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	return cache.Parse(string(lean), avro.WithLaxNames(nil))
}

func dropDefaults(tree any) {
	switch node := tree.(type) {
	case map[string]any:
		delete(node, "default")
		for _, child := range node {
			dropDefaults(child)
		}
	case []any:
		for _, child := range node {
			dropDefaults(child)
		}
	}
}

// avroNames has the named types so far, by full name.
type avroNames map[string]*avroType

func (n avroNames) resolve(node *avro.SchemaNode, namespace string) (*avroType, error) {
	kind, builtIn := avroKinds[node.Type]
	if !builtIn {
		for _, name := range []string{fullName(namespace, node.Type), node.Type} {
			if named := n[name]; named != nil {
				return named, nil
			}
		}
		return nil, fmt.Errorf("type %s is not defined", node.Type)
	}
	resolved := &avroType{kind: kind, names: node.Symbols, size: node.Size}
	resolved.setLogicalType(node)
	if kind == avroRecord || kind == avroEnum || kind == avroFixed {
		namespace = node.Namespace
		n[fullName(namespace, node.Name)] = resolved
	}
	var children []avro.SchemaNode
	switch kind {
	case avroRecord:
		resolved.names = nil
		for _, field := range node.Fields {
			resolved.names = append(resolved.names, field.Name)
			children = append(children, field.Type)
		}
	case avroUnion:
		children = node.Branches
	case avroArray:
		children = append(children, *node.Items)
	case avroMap:
		children = append(children, *node.Values)
	}
	for i := range children {
		child, err := n.resolve(&children[i], namespace)
		if err != nil {
			return nil, err
		}
		resolved.children = append(resolved.children, child)
	}
	return resolved, nil
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (t *avroType) setLogicalType(node *avro.SchemaNode) {
	if !node.OkLogicalType() {
		return
	}
	var name string
	name, t.local = strings.CutPrefix(node.LogicalType, "local-")
	if unit, ok := strings.CutPrefix(name, "timestamp-"); ok {
		t.unit = avroTimeUnits[unit]
	}
	t.decimal, t.scale = name == "decimal", node.Scale
	t.date = name == "date"
	t.uuid = name == "uuid" && t.kind == avroFixed
}
