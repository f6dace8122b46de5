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

// jobFetcher asks the controllers what an attempt is to run. It is safe for concurrent use, and its methods wait for
// the bus until their context ends.
type jobFetcher struct {
	bus      *bus
	arch     protocol.Arch
	emulated bool
	cache    jobCache
}

// jobCache keeps jobs in memory, so that a job with many tasks is fetched, and its account resolved, only once.
type jobCache struct {
	mu      sync.Mutex
	entries map[jobKey]*jobEntry
}

// jobKey has the job's ID, because two users may submit the same content.
type jobKey struct {
	job  protocol.JobID
	hash protocol.SpecHash
}

type jobEntry struct {
	// lock is held by whoever reads or fetches job.
	lock chan struct{}
	job  *job
}

const (
	// jobCacheTTL bounds how long a withdrawn right or group still applies. maxCachedJobs bounds the memory.
	jobCacheTTL   = time.Minute
	maxCachedJobs = 32
)

func (c *jobCache) entry(key jobKey) *jobEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.entries[key]; entry != nil {
		return entry
	}
	if c.entries == nil || len(c.entries) >= maxCachedJobs {
		c.entries = map[jobKey]*jobEntry{}
	}
	c.entries[key] = &jobEntry{lock: make(chan struct{}, 1)}
	time.AfterFunc(jobCacheTTL, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.entries, key)
	})
	return c.entries[key]
}

// job returns what an attempt is to run, or else the result with which the attempt fails.
func (f *jobFetcher) job(ctx context.Context, assignment wire.Assignment) (*job, *protocol.Result) {
	entry := f.cache.entry(jobKey{assignment.Job, assignment.Spec})
	select {
	case entry.lock <- struct{}{}:
		defer func() { <-entry.lock }()
	case <-ctx.Done():
		return nil, failedStart(protocol.Lost, ctx.Err())
	}
	var failure *protocol.Result
	if entry.job == nil {
		entry.job, failure = f.fetch(ctx, assignment.ID)
	}
	return entry.job, failure
}

func (f *jobFetcher) fetch(ctx context.Context, id protocol.AttemptID) (*job, *protocol.Result) {
	// A controller that lags behind the leader may not know the attempt yet.
	retries := 8
	reply, err := request(ctx, f.bus, wire.TopicSpec, wire.SpecRequest{Attempt: id},
		func(reply *wire.SpecReply) bool {
			if reply.Error != nil && reply.Error.Code == protocol.NotFound && retries > 0 {
				retries--
				return false
			}
			return !isTransient(reply.Error)
		})
	if err != nil {
		return nil, failedStart(protocol.Lost, err)
	}
	if reply.Error != nil {
		return nil, failedStart(protocol.NotStarted, fmt.Errorf("fetch the job: %w", reply.Error))
	}
	owner, failure := f.owner(ctx, reply)
	if failure != nil {
		return nil, failure
	}
	return &job{reply.Spec.For(f.arch), owner}, nil
}

// owner resolves the account that a job runs as, and refuses one that it may not.
func (f *jobFetcher) owner(ctx context.Context, reply *wire.SpecReply) (account.Account, *protocol.Result) {
	if reply.Account == "" && f.emulated {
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

// moveKey fetches the key of an attempt's current migration. It is not cached, since each migration has its own.
func (f *jobFetcher) moveKey(ctx context.Context, id protocol.AttemptID) ([]byte, error) {
	// A controller that lags behind the leader may not know the migration yet.
	retries := 10
	reply, err := request(ctx, f.bus, wire.TopicSpec, wire.SpecRequest{Attempt: id},
		func(reply *wire.SpecReply) bool {
			retries--
			return len(reply.MoveKey) > 0 || retries < 0 && !isTransient(reply.Error)
		})
	if err == nil && len(reply.MoveKey) == 0 {
		err = errors.New("the controller gave none")
	}
	if err != nil {
		return nil, fmt.Errorf("fetch the key of the move: %w", err)
	}
	return reply.MoveKey, nil
}

// allocation returns the hosts of an attempt's job. With awaitOthers it waits until all but the first accept steps.
func (f *jobFetcher) allocation(ctx context.Context, id protocol.AttemptID, awaitOthers bool,
) (*protocol.Allocation, error) {
	reply, err := request(ctx, f.bus, wire.TopicSpec, wire.SpecRequest{Attempt: id, Allocation: true},
		func(reply *wire.SpecReply) bool {
			return !isTransient(reply.Error) && (!awaitOthers || reply.Allocation == nil || reply.Allocation.Ready(1))
		})
	switch {
	case err != nil:
		return nil, err
	case reply.Error != nil:
		return nil, reply.Error
	case reply.Allocation == nil:
		return nil, errors.New("the controller gave none")
	}
	return reply.Allocation, nil
}
