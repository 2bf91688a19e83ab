// Command withkafka starts one broker and runs a command, usually go test,
// whose packages all use it.
package main

import (
	"fmt"
	"os"

	"rollrank/internal/test/testenv"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: withkafka COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	code := 1
	if err := testenv.Run(func(t testenv.T) { code = testenv.WithKafka(t, os.Args[1:]) }); err != nil {
		fmt.Fprintln(os.Stderr, "withkafka:", err)
	}
	os.Exit(code)
}
