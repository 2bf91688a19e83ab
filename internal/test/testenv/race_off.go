//go:build !race

package testenv

// Race reports whether the tests were built with -race.
const Race = false
