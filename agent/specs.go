package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// job is what all tasks of a job share.
type job struct {
	spec    protocol.JobSpec
	account account.Account
}

// specs remembers jobs, in memory only, so that each is fetched and its account resolved once for many tasks.
type specs struct {
	mu      sync.Mutex
	entries map[specKey]*specEntry
}

// specKey has the job's ID, because two users may submit the same content.
type specKey struct {
	job  protocol.JobID
	hash protocol.SpecHash
}

type specEntry struct {
	// turn is held by whoever reads or fetches job.
	turn chan struct{}
	job  *job
}

const (
	// specLife bounds how long a withdrawn right or group lasts, and maxSpecs the memory.
	specLife = time.Minute
	maxSpecs = 32
)

func (s *specs) entry(key specKey) *specEntry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.entries[key]; entry != nil {
		return entry
	}
	if s.entries == nil || len(s.entries) >= maxSpecs {
		s.entries = map[specKey]*specEntry{}
	}
	s.entries[key] = &specEntry{turn: make(chan struct{}, 1)}
	time.AfterFunc(specLife, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.entries, key)
	})
	return s.entries[key]
}

// job returns what an attempt is to run, or the result of one that cannot. It waits for the bus until ctx ends.
func (a *agent) job(ctx context.Context, assignment wire.Assignment) (*job, *protocol.Result) {
	entry := a.specs.entry(specKey{assignment.Job, assignment.Spec})
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		return nil, failedStart(protocol.Lost, ctx.Err())
	}
	var failure *protocol.Result
	if entry.job == nil {
		entry.job, failure = a.fetch(ctx, assignment.ID)
	}
	return entry.job, failure
}

func (a *agent) fetch(ctx context.Context, id protocol.AttemptID) (*job, *protocol.Result) {
	// A controller that lags behind the leader may not know the attempt yet.
	doubts := 8
	reply, err := request(ctx, a.bus, wire.TopicSpec, wire.SpecRequest{Attempt: id},
		func(reply *wire.SpecReply) bool {
			if reply.Error != nil && reply.Error.Code == protocol.NotFound && doubts > 0 {
				doubts--
				return false
			}
			return !passing(reply.Error)
		})
	if err != nil {
		return nil, failedStart(protocol.Lost, err)
	}
	if reply.Error != nil {
		return nil, failedStart(protocol.NotStarted, fmt.Errorf("fetch the job: %w", reply.Error))
	}
	owner, failure := a.owner(ctx, reply)
	if failure != nil {
		return nil, failure
	}
	return &job{reply.Spec.For(a.arch), owner}, nil
}

// owner resolves the account that a job runs as, and refuses one that it may not.
func (a *agent) owner(ctx context.Context, reply *wire.SpecReply) (account.Account, *protocol.Result) {
	if reply.Account == "" && a.config.Emulated != nil {
		return account.Own(), nil
	}
	if reply.Account == "" {
		return account.Account{}, failedStart(protocol.NotStarted,
			errors.New("the job's user has no Unix account; an administrator can give them one"))
	}
	owner, err := account.ByName(ctx, reply.Account)
	switch self := os.Geteuid(); {
	case errors.Is(err, account.ErrUnknown):
		return owner, failedStart(protocol.NotStarted, err)
	case err != nil:
		return owner, failedStart(protocol.HostFault, err)
	case owner.UID == 0 && !reply.Root:
		return owner, failedStart(protocol.NotStarted,
			fmt.Errorf("the account %q is root, and the job's user may not run tasks as root", reply.Account))
	case self != 0 && self != int(owner.UID):
		return owner, failedStart(protocol.NotStarted,
			fmt.Errorf("the agent does not run as root, so it cannot run tasks as %q", reply.Account))
	}
	return owner, nil
}
