// Command racy has a data race, says so, and waits to be killed.
package main

import (
	"fmt"
	"sync"
	"time"
)

func main() {
	count := 0
	var writers sync.WaitGroup
	for range 2 {
		writers.Go(func() { count++ })
	}
	writers.Wait()
	fmt.Println("raced to", count)
	time.Sleep(time.Hour)
}
