package faults

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"rollrank/lua"
)

// readValue appends one RESP value to raw, and its strings to texts.
func readValue(from *bufio.Reader, raw []byte, texts []string) ([]byte, []string, error) {
	line, err := from.ReadBytes('\n')
	if err != nil {
		return nil, nil, err
	}
	raw = append(raw, line...)
	size, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
	switch line[0] {
	case '$', '=', '!':
		if size >= 0 {
			body := make([]byte, size+len("\r\n"))
			_, err = io.ReadFull(from, body)
			raw, texts = append(raw, body...), append(texts, string(body[:size]))
		}
	case '%':
		size *= 2
		fallthrough
	case '*', '~', '>':
		for ; size > 0 && err == nil; size-- {
			raw, texts, err = readValue(from, raw, texts)
		}
	}
	return raw, texts, err
}

type script string

const (
	applyEvents script = "apply_events"
	buildWindow script = "build_window"
	removeSets  script = "remove_sets"
	forgetIDs   script = "forget_ids"
)

func digest(source string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(source))) }

var scriptsByDigest = map[string]script{
	lua.ApplyEvents.Hash(): applyEvents, lua.BuildWindow.Hash(): buildWindow,
	lua.RemoveSets.Hash(): removeSets, lua.ForgetIDs.Hash(): forgetIDs,
}

// call is one command on its way to Redis.
type call struct {
	raw     []byte
	command string
	script  script
	// firstKey tells a Cluster's shards apart.
	firstKey string
	// guard places a call of apply_events in its batch.
	guard struct {
		Previous string
		Advance  bool
	}
}

func readCall(from *bufio.Reader) (*call, error) {
	raw, words, err := readValue(from, nil, nil)
	if err != nil {
		return nil, err
	}
	c := &call{raw: raw, command: strings.ToLower(words[0])}
	switch c.command {
	case "eval":
		c.script = scriptsByDigest[digest(words[1])]
	case "evalsha":
		c.script = scriptsByDigest[words[1]]
	}
	if c.script != "" {
		c.firstKey = words[3]
	}
	if c.script == applyEvents {
		keys, _ := strconv.Atoi(words[2])
		err = json.Unmarshal([]byte(words[3+keys]), &c.guard)
	}
	return c, err
}

// match picks out calls.
type match func(*call) bool

func callOf(script script) match { return func(c *call) bool { return c.script == script } }

// midBatch is a call with others of its batch both before and after it.
func midBatch(c *call) bool {
	return c.script == applyEvents && c.guard.Previous != "" && !c.guard.Advance
}

func startsBatch(c *call) bool { return c.script == applyEvents && c.guard.Previous == "" }

func endsBatch(c *call) bool { return c.script == applyEvents && c.guard.Advance }
