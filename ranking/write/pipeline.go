package write

import (
	"context"
	"errors"
	"sync"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/backoff"
	"rollrank/lua"
	"rollrank/ranking/store"
)

// call is one script call of either step.
type call interface {
	// plan says what to send under a state. It is asked again for each sending.
	plan(current *store.View) (request, error)
	// reload comes before the next plan, after Redis has found the last one stale.
	reload(ctx context.Context, current *store.View) error
	// redisIsFull comes after Redis has refused the call for lack of memory. It
	// reports whether to send the call again at once.
	redisIsFull(ctx context.Context) (again bool, err error)
	confirm(reply []any) error
}

type request struct {
	script    lua.Script
	keys      []string
	arguments []any
}

// The replies with which both scripts turn a call down.
const (
	replyRewound = "rewound"
	replyReplan  = "replan"
)

// pipeline sends each call while Redis still runs the one before, so that Redis
// never waits for a round trip. Each script turns down a call that is out of order.
type pipeline struct {
	shard *store.Shard
	// sending is the context of calls that are not waited for.
	sending    context.Context
	background sync.WaitGroup
	unanswered *sentCall
}

type sentCall struct {
	call
	reply chan *redis.Cmd
	// early says that the call before it was still unanswered.
	early bool
}

// send returns once the call before this one is confirmed.
func (p *pipeline) send(ctx context.Context, next call) error {
	request, err := p.plan(next)
	if err != nil {
		return err
	}
	sent, sending := &sentCall{call: next, reply: make(chan *redis.Cmd, 1), early: p.unanswered != nil}, p.sending
	p.background.Go(func() { sent.reply <- p.run(sending, request) })
	err = p.settle(ctx)
	p.unanswered = sent
	return err
}

func (p *pipeline) plan(next call) (request, error) {
	current := p.shard.View()
	if current.Unwritable != nil {
		return request{}, current.Unwritable
	}
	return next.plan(current)
}

func (p *pipeline) run(ctx context.Context, request request) *redis.Cmd {
	return p.shard.Store.Call(ctx, request.script, request.keys, request.arguments...)
}

// settle sends the unanswered call again until Redis takes it. A call that ran and
// lost its reply is turned down when it comes again, and so ends in ErrRewound.
func (p *pipeline) settle(ctx context.Context) error {
	sent := p.unanswered
	if sent == nil {
		return nil
	}
	p.unanswered = nil
	var pause backoff.Backoff
	for reply, early := <-sent.reply, sent.early; ; early = false {
		failure := reply.Err()
		switch answer := reply.Val().(type) {
		case []any:
			return sent.confirm(answer)
		case string:
			if answer == replyReplan {
				failure = p.reload(ctx, sent)
			} else if !early {
				return store.ErrRewound
			}
		}
		if err := p.waitOut(ctx, sent, failure, &pause); err != nil {
			return err
		}
		request, err := p.plan(sent)
		if err != nil {
			return err
		}
		reply = p.run(ctx, request)
	}
}

func (p *pipeline) reload(ctx context.Context, stale call) error {
	current, err := p.shard.Refresh(ctx)
	if err != nil || current.Unwritable != nil {
		return err
	}
	if err := stale.reload(ctx, current); !errors.Is(err, store.ErrOvertaken) {
		return err
	}
	return nil
}

// waitOut returns an error if the call is not to be sent again.
func (p *pipeline) waitOut(ctx context.Context, failed call, failure error, pause *backoff.Backoff) error {
	if failure == nil || errors.Is(failure, store.ErrRefused) {
		return failure
	}
	if redis.IsOOMError(failure) {
		if again, err := failed.redisIsFull(ctx); again || err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		p.shard.Store.Logger().Warn("Redis did not take a write; trying again", "shard", p.shard.Number, "error", failure)
	}
	return pause.Wait(ctx)
}
