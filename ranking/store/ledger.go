package store

import (
	"context"

	"rollrank/lua"
	"rollrank/ranking/ledger"
)

// Ledger is a source's event IDs on this shard.
func (sh *Shard) Ledger(source string) *ledger.Ledger {
	return ledger.New(sh.Store.client, sh.Keys, source)
}

// ReplyConflict is how a script turns down an edit of a ledger that is not as it was read.
const ReplyConflict = "conflict"

// GrowLedger creates a ledger, or adds buckets until it has room for more IDs.
func (sh *Shard) GrowLedger(ctx context.Context, current *View, ids *ledger.Ledger, more int) error {
	if ids.Size.Buckets == 0 {
		if err := ids.LoadSize(ctx); err != nil {
			return err
		}
	}
	return sh.resizeLedger(ctx, current, ids, ids.Grow, func() bool { return !ids.Size.HasRoomFor(more) })
}

// ShrinkLedger gives back the buckets that a ledger has no use for.
func (sh *Shard) ShrinkLedger(ctx context.Context, current *View, ids *ledger.Ledger) error {
	return sh.resizeLedger(ctx, current, ids, ids.Shrink, func() bool { return ids.Size.HasSpareRoom() })
}

func (sh *Shard) resizeLedger(ctx context.Context, current *View, ids *ledger.Ledger,
	plan func(context.Context, *ledger.Call, int64) (*ledger.Edit, error), wanted func() bool,
) error {
	return ids.InSteps(ctx, wanted, func(step int64) error {
		call := &ledger.Call{Keys: []string{sh.Keys.State()}, Arguments: []any{current.Version, nil}}
		edit, err := plan(ctx, call, step)
		if err != nil {
			return err
		}
		call.Arguments[1] = ToJSON(edit)
		return sh.editLedger(ctx, lua.ResizeLedger, call, edit)
	})
}

func (sh *Shard) editLedger(ctx context.Context, script lua.Script, call *ledger.Call, edit *ledger.Edit) error {
	reply, err := sh.Store.Call(ctx, script, call.Keys, call.Arguments...).Text()
	switch {
	case err != nil:
		return OrOvertaken(err)
	case reply == ReplyConflict:
		return ledger.ErrConflict
	}
	edit.Applied()
	return nil
}
