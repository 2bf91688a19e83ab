package config

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// value is one setting and its place in the file. Its readers report a fault
// and return the default, so that one pass finds every fault.
type value struct {
	doc *document
	// name is the last part of key.
	name, key string
	line      int
	// node is nil when the file does not have the key.
	node *yaml.Node
	// excused is set below a key that is already reported.
	excused bool
}

func (v value) child(name string, node *yaml.Node, line int) value {
	return value{
		doc: v.doc, name: name, key: strings.TrimPrefix(v.key+"."+name, "."), line: line, node: node,
		excused: v.faulty(),
	}
}

// withText is the same setting with other content.
func (v value) withText(text string) value {
	v.node = &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	return v
}

func (v value) present() bool { return v.node != nil }

func (v value) faulty() bool { return v.excused || v.doc.faultyKeys[v.key] }

func (v value) fail(format string, args ...any) {
	if !v.excused {
		v.doc.report(Problem{Line: v.line, Key: v.key, Message: fmt.Sprintf(format, args...)})
	}
}

func (v value) required(example string) value {
	if !v.present() || isBlank(v.node) {
		v.fail("is required: add it, as in `%s: %s`", v.name, example)
	}
	return v
}

// text is a scalar exactly as it is written, so that 007 stays 007.
func (v value) text(fallback string) string {
	switch {
	case !v.present():
	case v.node.Kind != yaml.ScalarNode:
		v.fail("must be a single value: put it in quotes if it starts with [ or {")
	case v.doc.startsWithTag(v.node):
		v.fail("starts with !, which YAML takes for a tag: put the value in quotes")
	case strings.TrimSpace(v.node.Value) == "":
		v.fail("has no value: give it one or remove the key")
	default:
		return v.node.Value
	}
	return fallback
}

// items reads a list, or a single value as a list of one.
func (v value) items() []value {
	if !v.present() {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	if len(v.node.Content) == 0 {
		v.fail("is an empty list: give it an item")
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v
		items[i].node, items[i].line = resolve(node), node.Line
	}
	return items
}

func (v value) texts() []string {
	var texts []string
	for _, item := range v.items() {
		texts = append(texts, item.text(""))
	}
	return texts
}

// choose reads one of some keywords, in any letter case. The first is the default.
func choose[Keyword ~string](v value, choices ...Keyword) Keyword {
	text := v.text(string(choices[0]))
	if i := slices.IndexFunc(choices, func(choice Keyword) bool { return strings.EqualFold(text, string(choice)) }); i >= 0 {
		return choices[i]
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	v.fail("%q is not one of %s", text, strings.Join(names, ", "))
	return choices[0]
}

func (v value) boolean() bool {
	return slices.Contains([]string{"true", "on"}, choose(v, "false", "true", "off", "on"))
}

// integer reads a whole number. The lowest is the default.
func (v value) integer(lowest, highest int) int {
	text := v.text(strconv.Itoa(lowest))
	number, err := strconv.Atoi(text)
	if err != nil || number < lowest || number > highest {
		v.fail("%q is not a whole number from %d to %d", text, lowest, highest)
		return lowest
	}
	return number
}

// A name is a part of Redis keys, ACL patterns and URL paths.
var safeName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]{0,63}$`)

func (v value) checkName(name string) {
	if !safeName.MatchString(name) {
		v.fail("%q cannot be a name: use up to 64 letters, digits, '_', '-' and '.', and start with a letter or digit", name)
	}
}

var hostName = regexp.MustCompile(`^[\w.:%-]*$`)

func isHostPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil && hostName.MatchString(host)
}
