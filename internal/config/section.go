package config

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// section is a mapping whose keys are known.
type section struct {
	value
	children map[string]value
}

// section reads a mapping, which may be absent, and refuses any other key.
func (v value) section(known ...string) section {
	s := section{value: v, children: map[string]value{}}
	for _, child := range v.entries() {
		if slices.Contains(known, child.name) {
			s.children[child.name] = child
			continue
		}
		// In {password:abc} the missing space makes the secret part of the key.
		if end := strings.IndexAny(child.name, ":= "); end >= 0 {
			v.child(child.name[:end], nil, child.line).fail("write a colon and a space between the key and its value")
		} else if meant := closest(child.name, known); meant != "" {
			child.fail("unknown key: did you mean %s?", meant)
			s.excuse(meant)
		} else {
			child.fail("unknown key: the keys here are %s", strings.Join(known, ", "))
		}
	}
	return s
}

// excuse keeps a misspelt key from being reported again as missing.
func (s section) excuse(key string) {
	if !s.find([]string{key}).present() {
		s.doc.faultyKeys[s.child(key, nil, 0).key] = true
	}
}

func (s section) get(key string) value {
	if child, ok := s.children[key]; ok {
		return child
	}
	return s.child(key, nil, s.line)
}

// closest is the known word that word is a likely misspelling of, if any.
func closest(word string, known []string) string {
	const longestWord = 64
	if len(word) > longestWord {
		return ""
	}
	best, bestDistance := "", min(len(word)/3+2, len(word)-1)
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// entries lists a mapping in file order, followed by what it merges with <<.
func (v value) entries() []value {
	if !v.present() || isBlank(v.node) {
		return nil
	}
	var entries []value
	taken, visited := map[string]bool{}, map[*yaml.Node]bool{}
	for queue := []*yaml.Node{v.node}; len(queue) > 0; queue = queue[1:] {
		node := resolve(queue[0])
		if node.Kind != yaml.MappingNode {
			v.fail("must hold keys with values, each on its own line as `key: value`")
			return nil
		}
		if visited[node] {
			continue
		}
		visited[node] = true
		firstLines := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			child := v.child(pair[0].Value, resolve(pair[1]), pair[0].Line)
			switch first, repeated := firstLines[child.name]; {
			case repeated:
				child.fail("is already set on line %d: remove one", first)
			case pair[0].Tag == "!!merge" && child.node.Kind == yaml.SequenceNode:
				queue = append(queue, child.node.Content...)
			case pair[0].Tag == "!!merge":
				queue = append(queue, child.node)
			case !taken[child.name]:
				entries = append(entries, child)
			}
			firstLines[child.name], taken[child.name] = child.line, true
		}
	}
	return entries
}

// find follows a path of keys. A missing key has the line of its parent.
func (v value) find(path []string) value {
	for _, key := range path {
		next := v.child(key, nil, v.line)
		if v.present() && v.node.Kind == yaml.MappingNode {
			for _, child := range v.entries() {
				if child.name == key {
					next = child
				}
			}
		}
		v = next
	}
	return v
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isBlank(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Value == "" }
