// Package lua holds the Redis scripts, one operation to a file.
//
// Redis has no rollback, so a script checks and reads everything before its
// first write. Scripts have no shebang: without one, a full Redis refuses only
// a first write that can grow memory, and never stops a script half way.
package lua

import _ "embed"

// Definitions that several scripts share, joined in front of them.
var (
	//go:embed shared_fold.lua
	fold string
	//go:embed shared_job.lua
	job string
	//go:embed shared_ledger.lua
	ledger string
)

var (
	//go:embed apply_events.lua
	applyEvents string
	//go:embed build_window.lua
	buildWindow string
	//go:embed forget_ids.lua
	forgetIDs string
	//go:embed forget_streaks.lua
	forgetStreaks string
	//go:embed remove_members.lua
	removeMembers string
)

// The scripts that write, and the one that loads the state they check.
var (
	ApplyEvents   = fold + ledger + applyEvents
	BuildWindow   = fold + job + buildWindow
	ForgetIDs     = ledger + job + forgetIDs
	ForgetStreaks = job + forgetStreaks
	RemoveMembers = job + removeMembers
	//go:embed remove_sets.lua
	RemoveSets string
	//go:embed load_state.lua
	LoadState string
	//go:embed swap_state.lua
	SwapState string
)
