package faults

import (
	"bufio"
	"net"
	"time"

	"rollrank/internal/test/testenv"
)

type side bool

const (
	// beforeRedis holds a call back.
	beforeRedis side = false
	// afterRedis holds back the reply to a call that has run.
	afterRedis side = true
)

// trap holds the next matching call, and stills all others, until the test has done its harm.
type trap struct {
	proxy   *proxy
	side    side
	match   match
	sprung  chan struct{}
	deliver chan bool

	// These are set once it has sprung.
	call     *call
	server   string
	entrance *entrance
}

func (p *proxy) setTrap(side side, match match) *trap {
	set := &trap{proxy: p, side: side, match: match, sprung: make(chan struct{}), deliver: make(chan bool, 1)}
	p.update(func() { p.trap = set })
	p.t.Cleanup(set.dropConnection)
	return set
}

// pass reports whether the connection is to go on.
func (e *entrance) pass(call *call, server string, side side) bool {
	var sprung *trap
	e.update(func() {
		if e.trap != nil && e.trap.side == side && e.trap.match(call) {
			sprung, e.standstill, e.trap = e.trap, e.trap, nil
		}
	})
	if sprung == nil {
		return true
	}
	sprung.call, sprung.server, sprung.entrance = call, server, e
	close(sprung.sprung)
	return <-sprung.deliver
}

// spring provokes until the trap holds a call.
func (t *trap) spring(provoke func()) *trap {
	t.proxy.t.Helper()
	const pause = 3 * time.Second
	for deadline := time.Now().Add(testenv.Patience); time.Now().Before(deadline); {
		select {
		case <-t.sprung:
			return t
		default:
			provoke()
		}
		select {
		case <-t.sprung:
			return t
		case <-time.After(pause):
		}
	}
	t.proxy.t.Fatal("the call to trap never came")
	return nil
}

// next lets the held call go, and holds the next one like it.
func (t *trap) next(provoke func()) *trap {
	t.proxy.t.Helper()
	next := t.proxy.setTrap(t.side, func(c *call) bool { return t.match(c) && c.firstKey == t.call.firstKey })
	t.release()
	return next.spring(func() {
		select {
		case <-next.sprung:
		case <-time.After(time.Second):
			provoke()
		}
	})
}

func (t *trap) letOthersPass() {
	t.proxy.update(func() {
		if t.proxy.standstill == t {
			t.proxy.standstill = nil
		}
	})
}

func (t *trap) release()        { t.end(true) }
func (t *trap) dropConnection() { t.end(false) }

func (t *trap) end(deliver bool) {
	t.letOthersPass()
	select {
	case t.deliver <- deliver:
	default:
	}
}

// sendCopy gives Redis the trapped call once more, and returns the reply.
func (t *trap) sendCopy() string {
	test := t.proxy.t
	test.Helper()
	server, err := net.Dial("tcp", t.server)
	must(test, err)
	defer server.Close()
	_, err = server.Write(t.call.raw)
	must(test, err)
	reply, _, err := readValue(bufio.NewReader(server), nil, nil)
	must(test, err)
	if reply[0] == '-' {
		test.Fatalf("the copy did not run: %s", reply)
	}
	return string(reply)
}
