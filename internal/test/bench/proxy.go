package main

import (
	"io"
	"net"
	"slices"
	"time"

	"rollrank/internal/test/testenv"
)

// Go's timers wake about once a millisecond, so the whole delay is on one leg.
const replyDelay = time.Millisecond

// startDelayingProxy holds each reply of a server back, without limiting bandwidth.
func startDelayingProxy(t testenv.T, server string) string {
	listener, err := net.Listen("tcp", testenv.Address(t))
	testenv.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, server)
		}
	}()
	return listener.Addr().String()
}

func relay(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	replies := make(delayLine, 1024)
	go func() {
		defer close(replies)
		_, _ = io.Copy(replies, server)
	}()
	for reply := range replies {
		time.Sleep(time.Until(reply.due))
		_, _ = client.Write(reply.data)
	}
}

type delayed struct {
	data []byte
	due  time.Time
}

type delayLine chan delayed

func (line delayLine) Write(data []byte) (int, error) {
	line <- delayed{data: slices.Clone(data), due: time.Now().Add(replyDelay)}
	return len(data), nil
}
