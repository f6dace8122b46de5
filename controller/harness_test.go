package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// running is a controller in the test's process, with real Raft and NATS on loopback.
type running struct {
	*node
	*controllerCore
	given  Config
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

type cluster struct {
	t       *testing.T
	dir     string
	adjust  func(*Config)
	members []*running
	log     *testLog
}

// testLog drops what a library's last goroutines log after the test has ended, which would panic.
type testLog struct {
	mu sync.Mutex
	to io.Writer
}

func (l *testLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.to.Write(text)
}

func (l *testLog) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.to = io.Discard
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func codeOf(err error) protocol.Code {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Code
	}
	return ""
}

func newCluster(t *testing.T, size int, adjust func(*Config)) *cluster {
	t.Parallel()
	c := &cluster{t: t, dir: t.TempDir(), adjust: adjust, log: &testLog{to: t.Output()}}
	t.Cleanup(c.log.end)
	first := c.config("c1")
	first.Init = true
	c.start(first)
	for n := 2; n <= size; n++ {
		c.join(fmt.Sprint("c", n))
	}
	return c
}

// config returns a configuration with a data folder that has never been used.
func (c *cluster) config(name string) Config {
	config := Config{
		Name: name, DataDir: must(os.MkdirTemp(c.dir, name+"-")), Listen: "127.0.0.1:0", Machine: "controllers",
		KeyFile: filepath.Join(c.dir, "seal.key"), ClientFile: filepath.Join(c.dir, "client.yaml"),
		ElectionTimeout: protocol.Duration(300 * time.Millisecond),
		Log:             slog.New(slog.NewTextHandler(c.log, nil)).With("controller", name),
	}
	if c.adjust != nil {
		c.adjust(&config)
	}
	return config
}

func (c *cluster) join(name string) *running {
	config := c.config(name)
	config.Join = []string{c.members[len(c.members)-1].self.API}
	return c.start(config)
}

func (c *cluster) launch(config Config) *running {
	c.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	n, err := start(ctx, config)
	if err != nil {
		cancel()
		c.t.Fatal(err)
	}
	r := &running{node: n, controllerCore: &n.core, given: config, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.err = n.serve(ctx)
	}()
	c.t.Cleanup(func() { cancel(); <-r.done })
	return r
}

func (c *cluster) start(config Config) *running {
	c.t.Helper()
	r := c.launch(config)
	testenv.Eventually(c.t, config.Name+" is ready", func() bool {
		if r.ended() {
			c.t.Fatalf("%s ended: %v", config.Name, r.err)
		}
		_, err := os.Stat(filepath.Join(config.DataDir, ReadyFile))
		return err == nil
	})
	c.members = append(c.members, r)
	return r
}

func (r *running) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (c *cluster) forget(r *running) {
	c.members = slices.DeleteFunc(c.members, func(other *running) bool { return other == r })
}

func (c *cluster) stop(r *running) {
	c.t.Helper()
	r.cancel()
	<-r.done
	check(c.t, r.err)
	c.forget(r)
}

// cut parts a controller from the others' Raft, without warning and for good.
func (c *cluster) cut(r *running) {
	check(c.t, r.streams.Close())
	c.forget(r)
}

func (c *cluster) leader() (leader *running) {
	c.t.Helper()
	testenv.Eventually(c.t, "a controller leads", func() bool {
		at := slices.IndexFunc(c.members, func(r *running) bool { return r.term.Load() != nil })
		if at >= 0 {
			leader = c.members[at]
		}
		return at >= 0
	})
	return leader
}

func (c *cluster) follower() *running {
	leader := c.leader()
	return c.members[slices.IndexFunc(c.members, func(r *running) bool { return r != leader })]
}

// onLeader repeats work through elections, which a busy test machine may hold at any time.
func (c *cluster) onLeader(work func(*running) error) (err error) {
	c.t.Helper()
	testenv.Eventually(c.t, "a leader answers", func() bool {
		err = work(c.leader())
		return codeOf(err) != protocol.Unavailable
	})
	return err
}

func (c *cluster) do(command state.Command) (outcome state.Outcome) {
	c.t.Helper()
	check(c.t, c.onLeader(func(r *running) (err error) {
		outcome, err = r.Do(c.t.Context(), "admin", command)
		return err
	}))
	return outcome
}

func (c *cluster) read(read func(core.View)) {
	c.t.Helper()
	check(c.t, c.onLeader(func(r *running) error { return r.Read(c.t.Context(), read) }))
}

func (c *cluster) submission(key string) *state.Submit {
	c.t.Helper()
	var admin protocol.User
	c.read(func(v core.View) { admin, _ = v.State().Access.User("admin") })
	spec := protocol.JobSpec{Command: []string{"true"}}.WithDefaults(protocol.AMD64)
	job := state.Submission{Owner: admin.Name, OwnerID: admin.ID, Spec: spec, Hash: "hash"}
	return &state.Submit{Key: key, Submission: job}
}

// roomForJobs adds a host that lets jobs be submitted, and never takes one.
func (c *cluster) roomForJobs() {
	c.do(&state.Configure{Host: "absent"})
	c.do(&state.Describe{Host: "absent", Facts: facts})
}

// endedJob leaves a job in history.
func (c *cluster) endedJob(key string) protocol.JobID {
	id := c.do(c.submission(key)).Job
	err := c.onLeader(func(r *running) error {
		_, err := r.Do(c.t.Context(), "admin", &state.Cancel{Job: id})
		return err
	})
	if codeOf(err) != protocol.Conflict { // as after a repeat
		check(c.t, err)
	}
	return id
}

func (c *cluster) awaitAgreement(size int) {
	c.t.Helper()
	testenv.Eventually(c.t, "all replicas have one hash", func() bool {
		members := c.leader().Members(c.t.Context())
		return len(members) == size && !slices.ContainsFunc(members, func(m protocol.Member) bool {
			return !m.Voter || m.Hash == "" || m.Hash != members[0].Hash
		})
	})
}

// client reaches the running members with the token that is in the client file now.
func (c *cluster) client() *client.Client {
	config := must(client.Load(filepath.Join(c.dir, "client.yaml")))
	config.Addresses = nil
	for _, r := range c.members {
		config.Addresses = append(config.Addresses, r.self.API)
	}
	return must(client.New(config)).Patient(func(error) {})
}

func (c *cluster) events(query core.EventQuery) []core.Event { return must(c.leader().Events(query)) }
