package testenv

import (
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"
	// The kernel gives outgoing connections their ports from 32768 up, so none
	// of them can take a port in this range while its server is restarting.
	firstPort = 20000
	portCount = 12000
)

// Port reserves a TCP port on loopback until the test ends. The reservation is
// the UDP port of the same number, which other test processes then cannot get.
func Port(t T) int {
	t.Helper()
	for range portCount {
		port := firstPort + rand.IntN(portCount)
		reservation, err := net.ListenPacket("udp", address(port))
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = reservation.Close() })
		if probe, err := net.Listen("tcp", address(port)); err == nil {
			Must(t, probe.Close())
			return port
		}
	}
	t.Fatalf("no free port from %d to %d", firstPort, firstPort+portCount)
	return 0
}

// Address is a reserved port as host:port.
func Address(t T) string {
	t.Helper()
	return address(Port(t))
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// dial tells whether a server listens, without a client's own retries and logs.
func dial(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
