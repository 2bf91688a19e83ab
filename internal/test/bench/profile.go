package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"rollrank/internal/test/testenv"
)

// startProfile begins a CPU profile of rollrank, if -cpu-profile asks for one.
func (r *run) startProfile() (save func()) {
	if r.profileDir == "" || r.consumer.program != rollrankProgram {
		return func() {}
	}
	var conn net.Conn
	r.process.Await(func() (err error) {
		conn, err = net.Dial("tcp", r.listen)
		return err
	})
	r.t.Cleanup(func() { _ = conn.Close() })
	_, err := io.WriteString(conn, "GET /debug/pprof/profile?seconds=86400 HTTP/1.0\r\n\r\n")
	testenv.Must(r.t, err)

	return func() {
		// A drain's length is not known ahead. The handler answers early when the client stops sending.
		testenv.Must(r.t, conn.(*net.TCPConn).CloseWrite())
		testenv.Must(r.t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		testenv.Must(r.t, err)
		defer response.Body.Close()
		profile, err := io.ReadAll(response.Body)
		testenv.Must(r.t, err)
		if response.StatusCode != http.StatusOK {
			r.t.Fatalf("take a CPU profile: %s: %s", response.Status, profile)
		}
		testenv.Must(r.t, os.MkdirAll(r.profileDir, 0o750))
		testenv.Must(r.t, os.WriteFile(filepath.Join(r.profileDir, r.workload.name+"-"+r.consumer.name+".prof"), profile, 0o600))
	}
}
