package faults

import (
	"bufio"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"rollrank/internal/test/testenv"
)

// proxy stands between the instances and Redis, so that a fault can be made to
// hit at a chosen call. Each instance has its own entrance to each server.
type proxy struct {
	t *testing.T

	mutex   sync.Mutex
	changed *sync.Cond
	trap    *trap
	// standstill is the trap for which every other call waits.
	standstill *trap
	refused    match
	// seen counts the scripts that ran, and the errors that Redis gave by their first word.
	seen map[string]int
}

func newProxy(t *testing.T) *proxy {
	p := &proxy{t: t, seen: map[string]int{}}
	p.changed = sync.NewCond(&p.mutex)
	return p
}

func (p *proxy) update(change func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	change()
	p.changed.Broadcast()
}

// count takes a script's name or an error such as OOM.
func (p *proxy) count(what string) (count int) {
	p.update(func() { count = p.seen[what] })
	return count
}

// await waits until count has risen above an earlier reading.
func (p *proxy) await(what string, above int) {
	p.t.Helper()
	testenv.Until(p.t, "Redis has another "+what, func() bool { return p.count(what) > above })
}

const refusal = "refusal"

// refuse cuts the connection of each matching call, or of none if given nil.
func (p *proxy) refuse(calls match) { p.update(func() { p.refused = calls }) }

// entrance is one instance's way to the servers.
type entrance struct {
	*proxy
	// ports turns the servers' ports into the entrance's. They all have five
	// digits, so that a reply keeps its length.
	ports *strings.Replacer
}

func (p *proxy) newEntrance(servers []*testenv.RedisServer) *entrance {
	e := &entrance{proxy: p}
	var pairs []string
	listeners := map[string]net.Listener{}
	for _, server := range servers {
		address := testenv.Address(p.t)
		listener, err := net.Listen("tcp", address)
		must(p.t, err)
		p.t.Cleanup(func() { _ = listener.Close() })
		listeners[server.Addr], pairs = listener, append(pairs, portOf(server.Addr), portOf(address))
	}
	e.ports = strings.NewReplacer(pairs...)
	for server, listener := range listeners {
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				go e.serve(client, server)
			}
		}()
	}
	return e
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

func (e *entrance) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	calls, replies := bufio.NewReader(client), bufio.NewReader(server)
	for {
		call, err := readCall(calls)
		if err != nil || !e.admit(call) || !e.pass(call, address, beforeRedis) {
			return
		}
		_, _ = server.Write(call.raw)
		if call.command == "subscribe" {
			go e.relayMessages(replies, client)
			_, _ = calls.WriteTo(server)
			return
		}
		reply, _, err := readValue(replies, nil, nil)
		if err != nil {
			return
		}
		failed := reply[0] == '-'
		if failed {
			// An error that a script raises again has ERR in front.
			kind, _, _ := strings.Cut(strings.TrimPrefix(string(reply[1:]), "ERR "), " ")
			e.update(func() { e.seen[kind]++ })
		} else if call.script != "" {
			e.update(func() { e.seen[string(call.script)]++ })
		}
		if !failed && !e.pass(call, address, afterRedis) {
			return
		}
		if failed || slices.Contains([]string{"cluster", "sentinel"}, call.command) {
			reply = []byte(e.ports.Replace(string(reply)))
		}
		_, _ = client.Write(reply)
	}
}

// relayMessages is for Sentinel, which announces a new master.
func (e *entrance) relayMessages(messages *bufio.Reader, client net.Conn) {
	defer client.Close()
	for {
		message, _, err := readValue(messages, nil, nil)
		if err != nil {
			return
		}
		_, _ = e.ports.WriteString(client, string(message))
	}
}

func (p *proxy) admit(call *call) (admitted bool) {
	p.update(func() {
		for p.standstill != nil {
			p.changed.Wait()
		}
		if admitted = p.refused == nil || !p.refused(call); !admitted {
			p.seen[refusal]++
		}
	})
	return admitted
}
