// Package payload decodes record values in JSON, Avro and Protobuf, keeping
// only the parts that expressions use.
package payload

import "rollrank/internal/mapping/value"

// Shape is the part of a value that is wanted. Where a Shape asks for nothing
// below it, a scalar is decoded and a collection comes out empty. A nil *Shape
// wants nothing at all.
type Shape struct {
	fields   []shapeField
	elements *Shape
	whole    bool
}

type shapeField struct {
	name  string
	shape *Shape
}

var everything = &Shape{whole: true}

// WantField asks for a field, and returns its Shape.
func (s *Shape) WantField(name string) *Shape {
	child := s.named(name)
	if child == nil {
		child = &Shape{}
		s.fields = append(s.fields, shapeField{name: name, shape: child})
	}
	return child
}

// WantElements asks for an array's elements, and returns their Shape.
func (s *Shape) WantElements() *Shape {
	if s.elements == nil {
		s.elements = &Shape{}
	}
	return s.elements
}

// WantWhole asks for everything below.
func (s *Shape) WantWhole() { s.whole = true }

// FieldNames lists the fields that are wanted by name.
func (s *Shape) FieldNames() (names []string) {
	for _, field := range s.fields {
		names = append(names, field.name)
	}
	return names
}

// NeedsObject reports whether only an object has what is wanted.
func (s *Shape) NeedsObject() bool { return len(s.fields) > 0 && s.elements == nil && !s.whole }

func (s *Shape) named(name string) *Shape {
	for i := range s.fields {
		if s.fields[i].name == name {
			return s.fields[i].shape
		}
	}
	return nil
}

func (s *Shape) field(name string) *Shape {
	switch {
	case s == nil:
		return nil
	case s.whole:
		return everything
	default:
		return s.named(name)
	}
}

func (s *Shape) element() *Shape {
	switch {
	case s == nil:
		return nil
	case s.whole:
		return everything
	default:
		return s.elements
	}
}

// Coverage remembers which parts of shapes have occurred in decoded values.
type Coverage map[*Shape]bool

// Observe notes the parts of shape that v has.
func (c Coverage) Observe(shape *Shape, v value.Value) {
	c[shape] = true
	for _, field := range shape.fields {
		if child, found := v.Lookup(field.name); found {
			c.Observe(field.shape, child)
		}
	}
	if items := v.Items(); shape.elements != nil && v.Kind() == value.KindArray {
		for i := range items {
			c.Observe(shape.elements, items[i].Value)
		}
	}
}

// Missing spells the paths of shape that no value had, such as data.gifts[].price.
func (c Coverage) Missing(shape *Shape) []string { return c.missing(nil, shape, "") }

func (c Coverage) missing(paths []string, shape *Shape, path string) []string {
	if !c[shape] && path != "" && len(shape.fields) == 0 && shape.elements == nil {
		return append(paths, path)
	}
	if shape.elements != nil {
		paths = c.missing(paths, shape.elements, path+"[]")
	}
	if path != "" {
		path += "."
	}
	for _, field := range shape.fields {
		paths = c.missing(paths, field.shape, path+field.name)
	}
	return paths
}
