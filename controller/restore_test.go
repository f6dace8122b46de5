package controller

import (
	"os"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// admits returns, for each way in that was there before a restore, whether it works.
func (c *cluster) admits(token, joinToken auth.Secret) (ways [3]bool) {
	c.read(func(v core.View) {
		s := v.State()
		_, err := auth.Identify(&s.Access, token, time.Now())
		ways = [3]bool{err == nil, auth.Admit(&s.Access, joinToken, time.Now()) == nil, s.CheckLoginHost("login") == nil}
	})
	return ways
}

func (c *cluster) credentialsOf() (token, joinToken auth.Secret) {
	joinToken = auth.NewSecret()
	c.do(&state.AddToken{Hash: joinToken.Hash(), Join: true, Lifetime: day})
	c.do(&state.Configure{Host: "login", Config: protocol.HostConfig{Login: true}})
	return auth.Secret(must(client.Load(c.members[0].given.ClientFile)).Token), joinToken
}

func (c *cluster) lastSerial() uint64 {
	return must(c.leader().Events(core.EventQuery{Limit: 1}))[0].Serial
}

func TestARestoreSuspendsAccessAndSkipsIDs(t *testing.T) {
	c := newCluster(t, 1, nil)
	token, joinToken := c.credentialsOf()
	backup, first := c.backup(), must(os.ReadFile(c.members[0].given.ClientFile))
	for range 50 {
		c.do(&state.Note{Kind: protocol.EventPower, Message: "after the backup"})
	}
	serial := c.lastSerial()
	c.stop(c.members[0])

	config := c.config("fresh")
	must(Restore(backup, config))
	c.stop(c.start(config))
	c.start(config)
	if ways := c.admits(token, joinToken); ways != [3]bool{} {
		t.Errorf("of a token, a join token and a login, these work: %v", ways)
	}
	if string(must(os.ReadFile(config.ClientFile+".1"))) != string(first) {
		t.Error("the earlier client file is lost")
	}
	if c.lastSerial() <= serial {
		t.Error("the serials of events are used again")
	}
	check(t, c.client().ResumeAccess(t.Context()))
	if ways := c.admits(token, joinToken); ways != [3]bool{true, true, true} {
		t.Errorf("after resuming, these work: %v", ways)
	}
}

func TestARecoveryStopsOnlyWhatMayBeOutOfDate(t *testing.T) {
	for name, size := range map[string]int{"two": 2, "three": 3} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, size, nil)
			c.roomForJobs()
			token, joinToken := c.credentialsOf()
			c.do(c.submission("a"))
			c.awaitAgreement(size)
			survivor := c.follower()
			for len(c.members) > 0 {
				c.stop(c.members[0])
			}
			check(t, Recover(survivor.given))
			c.start(survivor.given)
			status, complete := must(c.client().RestoreStatus(t.Context())), size == 2
			if ways := c.admits(token, joinToken); ways != [3]bool{complete, complete, complete} ||
				status.PowerFrozen == complete || complete != (len(status.Held) == 0) {
				t.Errorf("these ways in work: %v, and the status is %+v", ways, status)
			}
		})
	}
}
