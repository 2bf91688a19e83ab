// Package lua holds the Redis scripts, one operation to a file.
//
// Redis has no rollback, so a script checks and reads everything before its
// first write. Scripts have no shebang: without one, a full Redis refuses only
// a first write that can grow memory, and never stops a script half way.
package lua

import (
	"embed"

	"github.com/redis/go-redis/v9"
)

//go:embed *.lua
var files embed.FS

// Script is one operation. Its Name labels it in the metrics.
type Script struct {
	Name string
	*redis.Script
}

// load joins the files that define what a script shares with others in front of it.
func load(name string, shared ...string) Script {
	var source []byte
	for _, file := range append(shared, name) {
		text, err := files.ReadFile(file + ".lua")
		if err != nil {
			panic(err)
		}
		source = append(source, text...)
	}
	return Script{Name: name, Script: redis.NewScript(string(source))}
}

// The scripts that write.
var (
	DedupEvents    = load("dedup_events", "shared_rights", "shared_ledger")
	AddScores      = load("add_scores", "shared_rights", "shared_fold")
	ResizeLedger   = load("resize_ledger", "shared_rights", "shared_ledger")
	BuildWindow    = load("build_window", "shared_rights", "shared_fold", "shared_job")
	ForgetIDs      = load("forget_ids", "shared_rights", "shared_ledger", "shared_job")
	ForgetStreaks  = load("forget_streaks", "shared_job")
	MigrateIDs     = load("migrate_ids", "shared_rights", "shared_ledger")
	MigrateStreaks = load("migrate_streaks", "shared_rights")
	RemoveMembers  = load("remove_members", "shared_job")
	RemoveSets     = load("remove_sets")
	SwapState      = load("swap_state")
)

// The scripts that only read, and so also run while Redis is out of memory.
var (
	CheckRights = load("check_rights", "shared_rights")
	LoadState   = load("load_state")
	ReadRange   = load("read_range", "shared_read")
	ReadSamples = load("read_samples", "shared_read")
	ReadPlaces  = load("read_places", "shared_read")
	ReadSize    = load("read_size")
)
