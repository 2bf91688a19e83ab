package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rollrank/lua"
	"rollrank/ranking"
	"rollrank/ranking/ledger"
)

// Format 1 kept each source's IDs in one hash, and its streaks in another. The
// boards, the positions and the state's document are the same in format 2, apart
// from fields that it adds.
const (
	format1 = "1"
	// An entry is bytes 2 to 11 of a fingerprint, then its generation modulo 256.
	// Its field is a number whose low 16 bits are bytes 0 and 1.
	format1EntryBytes = 11
)

// These keep a call of the migration as short as one of counting.
const (
	bucketsPerMigration = 40
	streaksPerMigration = 500
)

func format1Ledger(keys ranking.Keyspace, source string) string {
	return keys.OwnPrefix() + "ids:" + source
}

func format1Streaks(keys ranking.Keyspace, source string) string {
	return keys.OwnPrefix() + "streaks:" + source
}

// upgrade takes the next step to the present format, and returns ErrOvertaken if
// that went well. The first is to change the format, so that instances of format 1 stand by.
func (sh *Shard) upgrade(ctx context.Context, current *View) error {
	if current.State.Migrating {
		return cmp.Or(sh.migrate(ctx, current), ErrOvertaken)
	}
	_, err := sh.Swap(ctx, current, Change{format: FormatVersion, Edit: func(state *State) {
		state.Migrating = true
		for _, name := range slices.Sorted(maps.Keys(state.Boards)) {
			state.numberBoard(state.Boards[name])
		}
	}})
	return cmp.Or(err, ErrOvertaken)
}

// migrate empties the keys of format 1. Each call removes what it has moved, so
// any instance can carry it on, also after a crash or a rollback.
func (sh *Shard) migrate(ctx context.Context, current *View) error {
	sh.Store.logger.Info("migrating the event IDs in Redis to format "+FormatVersion+"; counting waits meanwhile", "shard", sh.Number)
	done := Change{Edit: func(state *State) { state.Migrating = false }}
	for source := range current.State.Sources {
		ids, streaks, into := format1Ledger(sh.Keys, source), format1Streaks(sh.Keys, source), sh.Ledger(source)
		err := sh.drainHash(ctx, ids, bucketsPerMigration, func(pairs []string) error { return sh.migrateIDs(ctx, current, source, into, pairs) })
		if err == nil {
			err = sh.drainHash(ctx, streaks, streaksPerMigration, func(pairs []string) error { return sh.migrateStreaks(ctx, current, source, pairs) })
		}
		if err != nil {
			return fmt.Errorf("migrate source %s: %w", source, err)
		}
		done.gone = append(done.gone, ids, streaks)
	}
	if err := sh.removeChains(ctx); err != nil {
		return err
	}
	_, err := sh.Swap(ctx, current, done)
	return err
}

// drainHash passes a hash's fields and values to move, at most count at a time.
func (sh *Shard) drainHash(ctx context.Context, key string, count int, move func(pairs []string) error) error {
	for cursor := uint64(0); ; {
		pairs, next, err := sh.Store.client.HScan(ctx, key, cursor, "", int64(count)).Result()
		for chunk := range slices.Chunk(pairs, 4*count) {
			if err == nil {
				err = move(chunk)
			}
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
}

func (sh *Shard) migrateIDs(ctx context.Context, current *View, source string, into *ledger.Ledger, pairs []string) error {
	listed := current.State.Sources[source]
	var fields []string
	var ids []ranking.Fingerprint
	var generations []int
	for pair := range slices.Chunk(pairs, 2) {
		fields = append(fields, pair[0])
		// The fields named ids and buckets hold no entries.
		bucket, notABucket := strconv.ParseUint(pair[0], 10, 32)
		for entries := pair[1]; notABucket == nil && len(entries) >= format1EntryBytes; entries = entries[format1EntryBytes:] {
			var id ranking.Fingerprint
			binary.LittleEndian.PutUint16(id[:], uint16(bucket))
			copy(id[2:], entries)
			generation := listed.Generation - int(byte(listed.Generation)-entries[format1EntryBytes-1])
			if generation >= listed.OldestRemembered() {
				ids, generations = append(ids, id), append(generations, generation)
			}
		}
	}
	moved := false
	return into.InSteps(ctx, func() bool { return !moved }, func(int64) error {
		if err := sh.GrowLedger(ctx, current, into, len(ids)); err != nil {
			return err
		}
		lookup, err := into.Look(ctx, ids)
		if err != nil {
			return err
		}
		for i, generation := range generations {
			// Another instance may have moved the same buckets.
			if lookup.Find(i, listed.Generation).Filters == 0 {
				lookup.Add(i, generation, Filter{}.Bit())
			}
		}
		call := &ledger.Call{Keys: []string{sh.Keys.State(), format1Ledger(sh.Keys, source)}, Arguments: []any{current.Version, nil, ToJSON(fields)}}
		edit := lookup.Edit(call, true)
		call.Arguments[1] = ToJSON(edit)
		err = sh.editLedger(ctx, lua.MigrateIDs, call, edit)
		moved = err == nil
		return err
	})
}

func (sh *Shard) migrateStreaks(ctx context.Context, current *View, source string, pairs []string) error {
	keys := []string{sh.Keys.State(), format1Streaks(sh.Keys, source)}
	arguments := []any{current.Version}
	for pair := range slices.Chunk(pairs, 2) {
		var streak ranking.Fingerprint
		copy(streak[:], pair[0])
		arguments = append(arguments, len(keys)+1+ranking.StreakHashOf(streak), pair[0])
	}
	for hash := range ranking.StreakHashes {
		keys = append(keys, sh.Keys.Streaks(source, hash))
	}
	return OrOvertaken(sh.Store.Call(ctx, lua.MigrateStreaks, keys, arguments...).Err())
}

// removeChains removes the fields with which format 1 linked the calls of a batch.
func (sh *Shard) removeChains(ctx context.Context) error {
	fields, err := sh.Store.client.HKeys(ctx, sh.Keys.Positions()).Result()
	fields = slices.DeleteFunc(fields, func(field string) bool { return !strings.HasPrefix(field, "chain:") })
	if err != nil || len(fields) == 0 {
		return err
	}
	return sh.Store.client.HDel(ctx, sh.Keys.Positions(), fields...).Err()
}
