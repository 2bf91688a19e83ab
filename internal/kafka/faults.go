package kafka

import (
	"fmt"
	"strings"
)

// Faults counts things that went wrong, and keeps the words of the first few.
type Faults struct {
	Count int      `json:"count"`
	First []string `json:"first"`
}

const faultsKept = 10

// Add counts one.
func (f *Faults) Add(fault error) {
	if f.Count++; f.Count <= faultsKept {
		f.First = append(f.First, fault.Error())
	}
}

// List is an indented line for each, to follow a sentence that ends in a colon.
func (f *Faults) List() string {
	list := "\n  " + strings.Join(f.First, "\n  ")
	if more := f.Count - len(f.First); more > 0 {
		list += fmt.Sprintf("\n  and %d more", more)
	}
	return list
}
