package main

import (
	"net"
	"regexp"
	"strings"
	"testing"
)

func TestDemoShowsTheTopTenWithNoFileAndABusyPort(t *testing.T) {
	t.Chdir(t.TempDir())
	// If this fails, the port is busy already.
	if occupant, err := net.Listen("tcp", "127.0.0.1:8080"); err == nil {
		defer occupant.Close()
	}
	var stdout, stderr strings.Builder
	code := execute(t.Context(), []string{"demo", "--duration", "100ms"}, strings.NewReader(""), &stdout, &stderr)
	board := regexp.MustCompile(`(?m)^RANK +MEMBER +SCORE\n( +\d+  \S.* \d+\n){10}\n.* http://127\.0\.0\.1:\d+/$`)
	if code != 0 || !board.MatchString(stdout.String()) || strings.Contains(stdout.String(), "\x1b") {
		t.Errorf("exit %d\n%s\n%s", code, &stdout, &stderr)
	}
}
