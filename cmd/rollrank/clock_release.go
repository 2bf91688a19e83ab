//go:build !testclock

package main

import "rollrank/ranking"

func useTestClocks(*ranking.Options) {}
