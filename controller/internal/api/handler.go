package api

import (
	"context"
	"time"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
)

// handler serves one resource. It holds what its routes need of the cluster, and whatever they cache.
type handler interface {
	// routes registers each of the resource's routes by a call of route.
	routes(r *router)
}

// call is a request's context, with who made it. On an open route that is nobody.
type call struct {
	context.Context
	*auth.Caller
}

// body is a request or an answer with nothing but a body.
type body[T any] struct{ Body T }

// answer wraps a handler's result as its output.
func answer[T any](value T, err error) (*body[T], error) { return &body[T]{Body: value}, err }

// LongPoll is the parameter of a request that waits for a change. Huma reads only exported embedded types.
type LongPoll struct {
	Seconds float64 `query:"wait_s" minimum:"0" maximum:"30" doc:"How long to wait for a change before answering."`
}

func (p LongPoll) timeout() time.Duration { return time.Duration(p.Seconds * float64(time.Second)) }

// await calls done now and after each change of the cluster, until it returns true or fails. At the timeout it calls
// done once more and returns nil.
func await(ctx context.Context, replica core.Replica, timeout time.Duration, done func() (bool, error)) error {
	timeUp := time.After(timeout)
	for {
		changed := replica.Changed()
		if finished, err := done(); finished || err != nil || timeout <= 0 {
			return err
		}
		select {
		case <-changed:
		case <-timeUp:
			timeout = 0
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// commit commits a command in the caller's name, for a route that answers with no body.
func commit(c call, replica core.Replica, command state.Command) (*struct{}, error) {
	_, err := replica.Do(c, c.Name, command)
	return nil, err
}
