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

var (
	dedupEvents  = script(lua.DedupEvents.Name)
	addScores    = script(lua.AddScores.Name)
	resizeLedger = script(lua.ResizeLedger.Name)
	buildWindow  = script(lua.BuildWindow.Name)
	removeSets   = script(lua.RemoveSets.Name)
	forgetIDs    = script(lua.ForgetIDs.Name)
	migrateIDs   = script(lua.MigrateIDs.Name)
)

func digest(source string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(source))) }

var scriptsByDigest = map[string]script{
	lua.DedupEvents.Hash(): dedupEvents, lua.AddScores.Hash(): addScores, lua.ResizeLedger.Hash(): resizeLedger,
	lua.BuildWindow.Hash(): buildWindow, lua.RemoveSets.Hash(): removeSets, lua.ForgetIDs.Hash(): forgetIDs, lua.MigrateIDs.Hash(): migrateIDs,
}

// call is one command on its way to Redis.
type call struct {
	raw     []byte
	command string
	script  script
	// firstKey tells a Cluster's shards apart.
	firstKey string
	// plan places a call of either step of counting in its pending list.
	plan struct {
		Call     int
		From, To string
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
	if c.script == dedupEvents || c.script == addScores {
		keys, _ := strconv.Atoi(words[2])
		err = json.Unmarshal([]byte(words[3+keys]), &c.plan)
	}
	return c, err
}

// match picks out calls.
type match func(*call) bool

func callOf(script script) match { return func(c *call) bool { return c.script == script } }

func startsList(c *call) bool { return c.script == dedupEvents && c.plan.Call == 0 }

// midScoring is a call with others that score its list both before and after it.
func midScoring(c *call) bool {
	return c.script == addScores && strings.Contains(c.plan.From, " ") && c.plan.To != ""
}

func endsList(c *call) bool { return c.script == addScores && c.plan.To == "" }
