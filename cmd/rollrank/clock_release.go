//go:build !testclock

package main

import "rollrank/ranking/store"

func useTestClocks(*store.Options) {}
