package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rollrank/internal/test/testenv"
)

// consumer is a program that keeps the boards.
type consumer struct {
	name    string
	program program
	// command is the path of a binary, or a peer's command line.
	command string
}

// program decides how a consumer is started, and which workloads it can do.
type program int

const (
	rollrankProgram program = iota
	baselineProgram
	peerProgram
)

const baselinePackage = "./internal/test/bench/baseline"

var namedCommand = regexp.MustCompile(`^([\w.-]+)=(.+)$`)

// addConsumer takes the value of -compare or -peer.
func (o *options) addConsumer(p program, value string) error {
	match := namedCommand.FindStringSubmatch(value)
	if match == nil {
		return errors.New("want a name, then = and what to run")
	}
	added := consumer{name: match[1], program: p, command: match[2]}
	if added.name == "rollrank" || added.name == "baseline" || slices.ContainsFunc(o.others, func(c consumer) bool { return c.name == added.name }) {
		return fmt.Errorf("another consumer is named %s", added.name)
	}
	if p == rollrankProgram {
		if _, err := exec.LookPath(added.command); err != nil {
			return err
		}
	}
	o.others = append(o.others, added)
	return nil
}

// buildConsumers lists them all, with this tree's rollrank first.
func (o options) buildConsumers(t testenv.T) []consumer {
	consumers := []consumer{{name: "rollrank", program: rollrankProgram, command: testenv.Binary(t)}}
	if !o.skipBaseline {
		consumers = append(consumers, consumer{name: "baseline", program: baselineProgram, command: testenv.Build(t, baselinePackage)})
	}
	return append(consumers, o.others...)
}

func (c consumer) canRun(w workload) bool {
	switch c.program {
	case baselineProgram:
		return !w.noBaseline
	case peerProgram:
		return w.forPeers()
	default:
		return true
	}
}

func (r *run) command(topics []string) *exec.Cmd {
	switch r.consumer.program {
	case baselineProgram:
		return exec.Command(r.consumer.command, r.baselineArgs(topics)...)
	case peerProgram:
		return r.peerCommand(topics[0])
	default:
		return exec.Command(r.consumer.command, "run", "--config", testenv.WriteFile(r.t, "config.yaml", r.config(topics)))
	}
}

func (r *run) peerCommand(topic string) *exec.Cmd {
	state, err := os.MkdirTemp("", "bench-peer-")
	testenv.Must(r.t, err)
	r.t.Cleanup(func() { _ = os.RemoveAll(state) })
	// The peer takes the shell's place, so that it is the one that is measured and signalled.
	cmd := exec.Command("sh", "-c", "exec env "+r.consumer.command)
	cmd.Env = append(os.Environ(),
		"BROKERS="+r.kafka.Addr, "TOPIC="+topic, "GROUP="+r.group, "REDIS_URL=redis://"+r.store.addr, "STATE_DIR="+state)
	return cmd
}

// config leaves at its default all that the workload does not call for.
func (r *run) config(topics []string) string {
	w := r.workload
	var extra, redisKeys string
	source, member, score := "id: event_id, time: timestamp", "anchor_id", "value"
	switch w.traffic.format {
	case nestedFormat:
		source, member, score = `id: meta.id, time: meta.sent_at, where: 'type == "gift"'`, "data.anchor.id", "data.gift.price * data.gift.quantity"
	case avroFormat:
		source += ", format: registry"
		extra = fmt.Sprintf("schema_registry: {url: %q}\n", r.registry)
	case streakFormat:
		source += ", streak: {key: [streak_id], count: count}"
		score = "increase * value"
	}
	if w.kind == ledgerKind {
		extra += fmt.Sprintf("dedup: {window: %v}\nmax_future: %v\n", r.dedupWindow, r.dedupWindow/2)
	}
	if w.redis == clustered {
		redisKeys = fmt.Sprintf(", mode: cluster, shards: %d, namespace: %s", len(r.store.masters), r.store.namespace)
	}
	var config strings.Builder
	config.WriteString(extra)
	fmt.Fprintf(&config, `
kafka: {brokers: %q, group: %s}
redis: {url: "redis://%s"%s}
http: {listen: %q, pprof: %t}
timezone: %s
sources:
  gifts: {topics: [%s], %s}
boards:
`, r.kafka.Addr, r.group, r.store.addr, redisKeys, r.listen, r.profileDir != "", r.zone(w), strings.Join(topics, ", "), source)
	for _, name := range w.boards.streamerNames() {
		fmt.Fprintf(&config, "  %s: {window: %s, strategy: %s, member: %s, score: %q}\n", name, w.boards.window(), w.strategy, member, score)
	}
	if w.boards.four {
		config.WriteString(`  gifters: {window: day, member: user_id, score: value}
  rooms: {window: day, scope: room_id, member: user_id, score: value}
  today: {window: day, member: anchor_id, score: value, ties: first}
`)
	}
	return config.String()
}

func (r *run) baselineArgs(topics []string) []string {
	w := r.workload
	args := []string{
		"-brokers", r.kafka.Addr, "-group", r.group, "-topics", strings.Join(topics, ","),
		"-redis", r.store.addr, "-shards", strconv.Itoa(len(r.store.masters)), "-namespace", r.store.namespace,
		"-zone", r.zone(w).String(), "-format", string(w.traffic.format), "-registry", r.registry,
		"-days", strconv.Itoa(w.boards.length), "-four-boards=" + strconv.FormatBool(w.boards.four),
	}
	if w.kind == ledgerKind {
		args = append(args, "-dedup", r.dedupWindow.String())
	}
	return args
}
