package controller

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func (c *cluster) backup() string {
	var backup bytes.Buffer
	check(c.t, c.client().Backup(c.t.Context(), &backup))
	return c.file(backup.Bytes())
}

func (c *cluster) file(content []byte) string {
	path := filepath.Join(c.t.TempDir(), "backup")
	check(c.t, os.WriteFile(path, content, 0o600))
	return path
}

func (c *cluster) epoch() (epoch wire.Epoch) {
	c.read(func(v core.View) { epoch = v.State().Epoch })
	return epoch
}

func TestBackupAndRestore(t *testing.T) {
	c := newCluster(t, 2, nil)
	c.roomForJobs()
	a := c.agent("h1", c.members...)
	ended, waiting := c.endedJob("a"), c.do(c.submission("b")).Job
	admin := protocol.User{Name: "admin", Role: protocol.RoleAdmin, Account: "ada"}
	c.do(&state.SetUser{User: admin})
	backup := c.backup()
	late := c.do(c.submission("late")).Job
	old := c.members[0]
	for len(c.members) > 0 {
		c.stop(c.members[0])
	}

	config := c.config("fresh")
	if info := must(Restore(backup, config)); info.Jobs != 1 || info.Hosts != 2 {
		t.Errorf("restored %+v", info)
	}
	if _, err := Restore(backup, config); err == nil {
		t.Error("restored over a folder in use")
	}
	restored := c.start(config)
	c.read(func(v core.View) {
		if s := v.State(); s.Jobs[waiting] == nil || s.Jobs[late] != nil || s.Epoch == 0 || len(s.Cluster.Members) != 1 {
			t.Errorf("jobs %v, epoch %d, members %v", s.Jobs, s.Epoch, s.Cluster.Members)
		}
	})
	if must(restored.Job(ended)) == nil {
		t.Error("history was not restored")
	}
	if me := must(c.client().Me(t.Context())); me.Role != admin.Role || me.Account != admin.Account {
		t.Errorf("the administrator has become %+v", me)
	}
	must(a.dial(a.machine, restored))
	assertNoPeer(t, restored, old.identity.ForPeers())

	epoch := c.epoch()
	c.stop(restored)
	c.start(config)
	if again := c.epoch(); again != epoch {
		t.Errorf("a restart raised the epoch from %d to %d", epoch, again)
	}
	c.join("c2")
	c.awaitAgreement(2)
}

func TestBadBackupsChangeNothing(t *testing.T) {
	c := newCluster(t, 1, nil)
	good := must(os.ReadFile(c.backup()))
	altered := func(at int) string {
		content := bytes.Clone(good)
		content[at]++
		return c.file(content)
	}
	otherKey := filepath.Join(t.TempDir(), "other.key")
	check(t, seal.NewKey().Write(otherKey))
	for name, bad := range map[string]struct{ file, key, cause string }{
		"empty":         {file: c.file(nil), cause: "not a backup"},
		"cut short":     {file: c.file(good[:len(good)/2]), cause: "damaged"},
		"one byte off":  {file: altered(len(good) / 2), cause: "damaged"},
		"later version": {file: altered(11), cause: "version 3"},
		"wrong key":     {file: c.file(good), key: otherKey, cause: "not this cluster's"},
		"missing key":   {file: c.file(good), key: otherKey + ".gone", cause: "copy it there"},
	} {
		config := c.config("fresh")
		if bad.key != "" {
			config.KeyFile = bad.key
		}
		if _, err := Restore(bad.file, config); err == nil || !strings.Contains(err.Error(), bad.cause) {
			t.Errorf("%s: %v", name, err)
		}
		if left := contents(t, config.DataDir); len(left) > 0 {
			t.Errorf("%s left %d files", name, len(left))
		}
	}
}

func TestLostQuorum(t *testing.T) {
	c := newCluster(t, 3, nil)
	c.roomForJobs()
	ended, waiting := c.endedJob("a"), c.do(c.submission("b")).Job
	c.awaitAgreement(3)
	survivor, lost := c.follower(), c.leader()
	if err := Recover(survivor.given); err == nil {
		t.Error("recovered a running controller")
	}
	for len(c.members) > 0 {
		c.stop(c.members[0])
	}

	check(t, Recover(survivor.given))
	alone := c.start(survivor.given)
	if c.epoch() == 0 || must(alone.Job(ended)) == nil || c.do(c.submission("b")).Job != waiting {
		t.Error("the survivor lost a job, or kept the old epoch")
	}
	assertNoPeer(t, alone, lost.identity.ForPeers())
	c.join(lost.self.Name)
	c.awaitAgreement(2)
}

func TestRestartedSurvivorDoesNotBlameTheToken(t *testing.T) {
	c := newCluster(t, 2, nil)
	survivor := c.members[0]
	for len(c.members) > 0 {
		c.stop(c.members[0])
	}
	r := c.launch(survivor.given)
	config := must(client.Load(survivor.given.ClientFile))
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+r.self.API+"/v1/controllers", nil))
	request.Header.Set("Authorization", "Bearer "+config.Token)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(config.CA))
	api := newClient(&tls.Config{RootCAs: roots, ServerName: protocol.ServerName, MinVersion: tls.VersionTLS13})
	defer api.CloseIdleConnections()
	response, err := api.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("it answered %s", response.Status)
	}
}

// refusesToStart runs a controller that must fail, and checks that it leaves its folder as it was.
func refusesToStart(t *testing.T, config Config) error {
	t.Helper()
	before := contents(t, config.DataDir)
	n, err := start(t.Context(), config)
	if err == nil {
		t.Fatal("it started", n.close())
	}
	if !maps.Equal(before, contents(t, config.DataDir)) {
		t.Errorf("the data folder changed, on the way to: %v", err)
	}
	return err
}

func TestLogEntryOfALaterVersionStopsTheController(t *testing.T) {
	c := newCluster(t, 1, nil)
	r := c.leader()
	r.raft.Apply([]byte(`{"version": 9999, "content": {}}`), 0)
	testenv.Eventually(t, "the controller stops", r.ended)
	for _, err := range []error{r.err, refusesToStart(t, r.given), Recover(r.given)} {
		if codeOf(err) != protocol.UnknownVersion {
			t.Errorf("got %v", err)
		}
	}
}

func TestUnreadableDataFolderIsLeftAlone(t *testing.T) {
	c := newCluster(t, 1, nil)
	r := c.leader()
	check(t, r.raft.Snapshot().Error())
	c.stop(r)
	with := func(path string, change func([]byte) []byte) error {
		original := must(os.ReadFile(path))
		check(t, os.WriteFile(path, change(bytes.Clone(original)), 0o600))
		defer func() { check(t, os.WriteFile(path, original, 0o600)) }()
		return refusesToStart(t, r.given)
	}
	raise := func(at int) func([]byte) []byte { return func(b []byte) []byte { b[at]++; return b } }
	snapshot := must(filepath.Glob(r.folder.path("raft/snapshots/*/state.bin")))[0]

	if err := with(snapshot, raise(100)); !errors.Is(err, archive.ErrDamaged) {
		t.Errorf("a corrupt snapshot: %v", err)
	}
	if err := with(snapshot, raise(11)); codeOf(err) != protocol.UnknownVersion {
		t.Errorf("a later snapshot: %v", err)
	}
	later := func([]byte) []byte { return []byte(`{"version": 2, "name": []}`) }
	if err := with(r.folder.path(identityFile), later); codeOf(err) != protocol.UnknownVersion {
		t.Errorf("a later data folder: %v", err)
	}
	otherKey := func([]byte) []byte { return []byte("hepor-seal-1." + strings.Repeat("0", 64) + "\r\n") }
	if err := with(r.given.KeyFile, otherKey); !errors.Is(err, seal.ErrWrongKey) {
		t.Errorf("another seal key: %v", err)
	}
	c.start(r.given)
}

func TestWakeOffline(t *testing.T) {
	shell, outlets := testenv.Program(t, "sh"), t.TempDir()
	c := newCluster(t, 1, nil)
	for host, control := range map[protocol.HostName]protocol.PowerControl{
		"h1": {Driver: protocol.CommandDriver, URL: "pdu", System: "7"},
		"h2": {Driver: protocol.WakeOnLAN, MAC: "02:00:00:00:00:01"},
		"h3": {},
	} {
		c.do(&state.Configure{Host: host, Config: protocol.HostConfig{Control: control}})
	}
	backup, config := c.backup(), c.members[0].given
	c.stop(c.members[0])

	config.PowerCommands = map[string]PowerCommands{"pdu": {
		On:  []string{shell, "-c", `echo "$HEPOR_HOST" > "$DIR/$HEPOR_OUTLET"`},
		Off: []string{"false"}, Status: []string{"echo", "off"}, Env: []string{"DIR=" + outlets},
	}}
	results := map[protocol.HostName]error{}
	err := WakeOffline(t.Context(), backup, config, func(host protocol.HostName, err error) { results[host] = err })
	if err == nil || len(results) != 2 || results["h1"] != nil || results["h2"] == nil {
		t.Errorf("got %v, with %v", err, results)
	}
	if switched := contents(t, outlets); switched["7"] != "h1\n" || len(switched) != 1 {
		t.Errorf("switched %v", switched)
	}
}

func TestRootLeavesNoFilesInAnotherAccountsFolder(t *testing.T) {
	testenv.Root(t)
	config := Config{Name: "c1", DataDir: t.TempDir()}
	check(t, os.Chown(config.DataDir, 4321, 4321))
	if err := Recover(config); err == nil || !strings.Contains(err.Error(), "sudo -u '#4321'") {
		t.Errorf("got %v", err)
	}
	if left, err := os.ReadDir(config.DataDir); len(left) > 0 || err != nil {
		t.Errorf("the folder holds %v: %v", left, err)
	}
}
