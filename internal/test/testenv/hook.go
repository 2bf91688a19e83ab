package testenv

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

// AfterCommand is a hook that sees one finished command at a time.
func AfterCommand(see func(redis.Cmder)) redis.Hook { return &commandWatcher{see: see} }

type commandWatcher struct {
	seeing sync.Mutex
	see    func(redis.Cmder)
}

func (w *commandWatcher) DialHook(next redis.DialHook) redis.DialHook { return next }

func (w *commandWatcher) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (w *commandWatcher) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		w.seeing.Lock()
		defer w.seeing.Unlock()
		w.see(cmd)
		return err
	}
}
