package controller

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func TestInitBesideAClusterFoundsNoOther(t *testing.T) {
	c := newCluster(t, 1, nil)
	first := c.members[0]
	c.stop(first)
	before := contents(t, c.dir)
	for sign, adjust := range map[string]func(*Config){
		"seal.key":    func(config *Config) { config.ClientFile += ".none" },
		"client.yaml": func(config *Config) { config.KeyFile += ".none" },
	} {
		config := c.config("c1")
		config.Init = true
		adjust(&config)
		_, started := start(t.Context(), config)
		for _, err := range []error{started, Bootstrap(config)} {
			if err == nil || !strings.Contains(err.Error(), sign+" belongs to a cluster") {
				t.Errorf("beside %s: %v", sign, err)
			}
		}
		check(t, os.RemoveAll(config.DataDir))
	}
	for name, text := range contents(t, c.dir) {
		if before[name] != text {
			t.Errorf("%s has changed", name)
		}
	}
}

func TestInitOnAReplacedDiskRejoins(t *testing.T) {
	c := newCluster(t, 3, nil)
	first, admin := c.members[0], must(os.ReadFile(c.members[0].given.ClientFile))
	c.stop(first)
	config := c.config("c1")
	config.Init, config.Join = true, []string{c.members[0].self.API}
	if _, err := start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "controller remove c1") {
		t.Errorf("while its name is taken: %v", err)
	}
	check(t, c.onLeader(func(r *running) error { return r.RemoveMember(t.Context(), "admin", "c1") }))
	if again := c.start(config); again.CA() != first.CA() {
		t.Error("it founded another cluster")
	}
	c.awaitAgreement(3)
	if string(must(os.ReadFile(config.ClientFile))) != string(admin) {
		t.Error("the administrator's client file was replaced")
	}
}

func TestInitFindsItsClusterByTheClientFile(t *testing.T) {
	c := newCluster(t, 1, nil)
	config := c.config("c2")
	config.Init = true
	c.start(config)
	c.awaitAgreement(2)
}

func TestInitThatWasCutShortFinishes(t *testing.T) {
	for name, cut := range map[string]func(Config) error{
		"after the key":  func(Config) error { return nil },
		"before the key": func(config Config) error { return os.Remove(config.KeyFile) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &cluster{t: t, dir: t.TempDir(), log: &testLog{to: t.Output()}}
			t.Cleanup(c.log.end)
			config := c.config("c1")
			check(t, Bootstrap(config))
			check(t, cut(config))
			config.Init = true
			c.start(config)
			must(c.client().Users(t.Context()))
		})
	}
}

func TestTheSealKeyMakesAClientFile(t *testing.T) {
	c := newCluster(t, 2, nil)
	config, path := c.follower().given, filepath.Join(t.TempDir(), "admin.yaml")
	stranger := config
	stranger.KeyFile = filepath.Join(t.TempDir(), "other.key")
	check(t, seal.NewKey().Write(stranger.KeyFile))
	if err := WriteClientFile(t.Context(), path, nil, stranger); !errors.Is(err, seal.ErrWrongKey) || exists(path) {
		t.Errorf("with another key: %v", err)
	}
	tokens := func() (count int) {
		c.read(func(v core.View) { count = len(v.State().Access.Tokens) })
		return count
	}
	before := tokens()
	unwritable := filepath.Join(config.KeyFile, "below a file")
	if WriteClientFile(t.Context(), unwritable, nil, config) == nil || tokens() != before {
		t.Error("it made a token that it could not store")
	}
	check(t, c.onLeader(func(*running) error { return WriteClientFile(t.Context(), path, nil, config) }))
	admin := must(client.New(must(client.Load(path))))
	defer admin.Close()
	if me := must(admin.Me(t.Context())); me.Role != protocol.RoleAdmin {
		t.Errorf("the file is that of %+v", me)
	}
	if err := WriteClientFile(t.Context(), path, nil, config); err == nil {
		t.Error("it replaced a client file")
	}
	audit := must(c.leader().Events(core.EventQuery{Kinds: []protocol.EventKind{protocol.EventAudit}, Limit: 100}))
	recordsIt := func(e core.Event) bool { return strings.Contains(e.Message, "holder of the seal key") }
	if !slices.ContainsFunc(audit, recordsIt) {
		t.Errorf("the audit log has %v", audit)
	}
}

func TestANewClientFilePromotesNobody(t *testing.T) {
	c := newCluster(t, 1, nil)
	c.do(&state.SetUser{User: protocol.User{Name: "ada", Role: protocol.RoleAdmin}})
	c.do(&state.AddToken{Hash: auth.NewSecret().Hash(), User: "ada"})
	c.do(&state.SetUser{User: protocol.User{Name: auth.FirstAdmin, Role: protocol.RoleViewer}})
	path := filepath.Join(t.TempDir(), "admin.yaml")
	check(t, c.onLeader(func(r *running) error { return WriteClientFile(t.Context(), path, nil, r.given) }))
	admin := must(client.New(must(client.Load(path))))
	defer admin.Close()
	fresh, demoted := must(admin.Me(t.Context())), must(c.client().Me(t.Context()))
	if fresh.Role != protocol.RoleAdmin || demoted.Role != protocol.RoleViewer {
		t.Errorf("the new file is that of %+v, and the old one that of %+v", fresh, demoted)
	}
}
