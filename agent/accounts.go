package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// accountsPeriod is the pause between two pages. A change of the host's own files cuts it short.
	accountsPeriod  = 30 * time.Second
	filesPollPeriod = time.Second
	// lookUpDeadline bounds the look-ups of a page, which hang if the LDAP directory does.
	lookUpDeadline = 2 * time.Minute
	// accountsPerReport keeps a report within a message, with hundreds of groups for each account.
	accountsPerReport = 20
)

// accountChecker periodically reports the state and groups of the accounts that have logged in, so that the leader can
// update their roles.
type accountChecker struct {
	bus  *bus
	next protocol.UserName

	mu sync.Mutex
	// listed has the accounts that this agent has seen in account.PasswdFile.
	listed map[string]bool
}

func (c *accountChecker) run(ctx context.Context) {
	failures := throttledLog{log: c.bus.log, message: "could not tell the leader about the users' accounts"}
	for ctx.Err() == nil {
		before := filesVersion()
		if err := c.checkPage(ctx); ctx.Err() == nil {
			failures.update(err)
		}
		awaitChange(ctx, before)
	}
}

// filesVersion changes with the files of accounts and groups.
func filesVersion() (version string) {
	for _, path := range []string{account.PasswdFile, account.GroupFile} {
		if info, err := os.Stat(path); err == nil {
			version += fmt.Sprintln(info.ModTime().UnixNano(), info.Size())
		}
	}
	return version
}

// awaitChange returns once the files have changed and then stayed the same for one poll, or after accountsPeriod.
func awaitChange(ctx context.Context, from string) {
	for began, last := time.Now(), from; ctx.Err() == nil; {
		backoff.Sleep(ctx, filesPollPeriod)
		now := filesVersion()
		if now == last && now != from || time.Since(began) >= accountsPeriod {
			return
		}
		last = now
	}
}

func (c *accountChecker) checkPage(ctx context.Context) error {
	page, err := askLeader(ctx, c.bus, wire.TopicAccounts, wire.AccountsQuery{After: c.next},
		func(page *wire.AccountsPage) *protocol.Error { return page.Error })
	if err != nil {
		return err
	}
	c.next = page.Next
	states, directory := c.lookUp(ctx, page.Accounts)
	for some := range slices.Chunk(states, accountsPerReport) {
		report := wire.AccountsReport{Asked: page.Asked, Directory: directory, Accounts: some}
		if _, err := askLeader(ctx, c.bus, wire.TopicAccountsReport, report,
			func(ack *wire.AccountsAck) *protocol.Error { return ack.Error }); err != nil {
			return err
		}
	}
	return nil
}

func askLeader[Request, Reply any](
	ctx context.Context, b *bus, topic wire.Topic, message Request, refusal func(*Reply) *protocol.Error,
) (*Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, accountsPeriod)
	defer cancel()
	reply, err := request(ctx, b, topic, message, func(reply *Reply) bool { return !isTransient(refusal(reply)) })
	if err == nil && refusal(reply) != nil {
		return nil, refusal(reply)
	}
	return reply, err
}

func (c *accountChecker) lookUp(ctx context.Context, names []string) ([]wire.AccountState, wire.Directory) {
	ctx, cancel := context.WithTimeout(ctx, lookUpDeadline)
	defer cancel()
	var states []wire.AccountState
	var directory wire.Directory
	files := account.ReadFiles()
	for _, name := range names {
		state := wire.AccountState{LoginRequest: wire.LoginRequest{Account: name}}
		found, err := account.Entry(ctx, name)
		switch {
		case errors.Is(err, account.ErrUnknown):
			state.Missing, state.Deleted = true, c.wasListed(name) && !files.Lists(name)
		case err != nil:
			continue
		default:
			state.LoginRequest, err = c.describe(ctx, files, found)
			if err != nil {
				continue
			}
			state.Account = name
			if !state.Local {
				directory = wire.DirectoryUp
			}
		}
		states = append(states, state)
	}
	if files.Complete {
		directory = wire.NoDirectory
	}
	return states, directory
}

func (c *accountChecker) describe(ctx context.Context, files account.Files, found account.Account,
) (wire.LoginRequest, error) {
	groups, err := account.GroupNames(ctx, found.Name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listed == nil {
		c.listed = map[string]bool{}
	}
	c.listed[found.Name] = files.Lists(found.Name)
	return files.Describe(found, groups), err
}

func (c *accountChecker) wasListed(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listed[name]
}
