package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
	"github.com/heporcloud/hepor/simhost/hollow"
)

// hollowVariable makes the test binary a process of hollow hosts.
const hollowVariable = "HEPOR_TEST_HOLLOW"

func init() {
	if os.Getenv(hollowVariable) == "" {
		return
	}
	if err := hollow.Serve(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

const (
	hostsPerProcess = 4000
	// users share the submits, since each may have only so many requests a second and unfinished jobs.
	users = 8
	// submitters is how many submits are under way at once.
	submitters = 128
)

// hollowLab is controllers of the shipped program with their default settings, and hollow hosts.
type hollowLab struct {
	terminal
	dir string
	// config is the text of every controller's file.
	config      string
	controllers []*daemon
	addresses   []string
	api         *client.Client
	users       []*client.Client
	processes   []*hollow.Process
	hosts       int
}

func newHollowLab(tb testing.TB, controllers int, config string) *hollowLab {
	dir := tb.TempDir()
	l := &hollowLab{terminal: terminal{tb, filepath.Join(dir, "client.yaml")}, dir: dir, config: config}
	l.controllers, l.addresses = make([]*daemon, controllers), make([]string, controllers)
	for i := range controllers {
		l.startController(i)
	}
	file, err := client.Load(l.clientFile)
	must(l, err)
	connect := func(token string) *client.Client {
		c, err := client.New(client.Config{Addresses: l.addresses, CA: file.CA, Token: token})
		must(l, err)
		l.Cleanup(c.Close)
		return c
	}
	l.api = connect(file.Token)
	for i := range users {
		name := protocol.UserName("user-" + strconv.Itoa(i))
		must(l, l.api.AddUser(l.Context(), protocol.User{Name: name, Role: protocol.RoleUser}))
		token, err := l.api.CreateToken(l.Context(), protocol.TokenRequest{User: name})
		must(l, err)
		l.users = append(l.users, connect(token.Secret).Patient(func(error) {}))
	}
	return l
}

func (l *hollowLab) folder(i int) string { return filepath.Join(l.dir, strconv.Itoa(i)) }

// startController starts or resumes one, and returns when it is ready. Its name is its index.
func (l *hollowLab) startController(i int) {
	args := []string{"controller", "init", "--client-file", l.clientFile}
	if i > 0 {
		args = []string{"controller", "join", l.addresses[0]}
	}
	ready := filepath.Join(l.folder(i), controller.ReadyFile)
	must(l, os.RemoveAll(ready))
	l.controllers[i] = startDaemon(quietly(l.TB), l.command(context.Background(), append(args, "--name", strconv.Itoa(i),
		"--data-dir", l.folder(i), "--key-file", filepath.Join(l.dir, "key"), "--listen", "127.0.0.1:0",
		"--config", writeFile(l, "controller.yaml", l.config))...))
	l.controllers[i].awaitFile(ready)
	l.addresses[i] = readJSON[protocol.Endpoints](l, ready).API
}

func (l *hollowLab) leader() int {
	status, err := l.api.Status(l.Context())
	must(l, err)
	index, err := strconv.Atoi(status.Leader)
	must(l, err)
	return index
}

func (l *hollowLab) joinToken() string {
	token, err := l.api.CreateToken(l.Context(), protocol.TokenRequest{Join: true, Lifetime: protocol.Duration(time.Hour)})
	must(l, err)
	return token.Secret
}

// grow adds hosts until there are so many, and returns when the leader has seen their reports.
func (l *hollowLab) grow(hosts int, cores protocol.CPU) {
	for token := l.joinToken(); l.hosts < hosts; {
		command, count := exec.Command(os.Args[0]), min(hosts-l.hosts, hostsPerProcess)
		// The hosts share the machine with what is measured, so they trade memory for fewer collections.
		command.Env, command.Stderr = append(os.Environ(), hollowVariable+"=1", "GOGC=200"), quietly(l.TB).Output()
		process, err := hollow.Start(command, hollow.Config{
			Controllers: l.addresses, Token: token, First: l.hosts, Count: count, Cores: cores,
		})
		must(l, err)
		l.Cleanup(process.Stop)
		l.processes, l.hosts = append(l.processes, process), l.hosts+count
		l.tally()
	}
	l.awaitTerm(0)
}

func (l *hollowLab) tally() (sum hollow.Tally) {
	for _, process := range l.processes {
		tally, err := process.Tally()
		must(l, err)
		sum.Add(tally)
	}
	return sum
}

// await fails only when the hosts have stood still for long, so that a slow machine gives a slow figure.
func (l *hollowLab) await(what string, holds func(hollow.Tally) bool) (tally hollow.Tally) {
	l.Helper()
	moved, progress := time.Now(), 0
	for tally = l.tally(); !holds(tally); tally = l.tally() {
		if sum := tally.Acknowledged + tally.Finished; sum != progress {
			moved, progress = time.Now(), sum
		} else if time.Since(moved) > commandPatience {
			l.Fatalf("waited in vain until %s: %+v", what, tally)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return tally
}

// awaitTerm returns the term of a leader, later than the given one, that has seen every host's newest report.
func (l *hollowLab) awaitTerm(after wire.Term) (found wire.Term) {
	l.Helper()
	l.await("all hosts follow one leader", func(t hollow.Tally) bool {
		for term, hosts := range t.Settled {
			if term > after && hosts == l.hosts {
				found = term
			}
		}
		return found != 0
	})
	return found
}

// submit submits tasks of one core, each array by a request of its own, and returns the ID of the last.
func (l *hollowLab) submit(tasks, perArray int, command ...string) protocol.JobID {
	ids := make([]protocol.JobID, (tasks+perArray-1)/perArray)
	group, ctx := errgroup.WithContext(l.Context())
	group.SetLimit(submitters)
	for i := range ids {
		group.Go(func() (err error) {
			spec := protocol.JobSpec{Name: "load-" + strconv.Itoa(i%50), Command: command, Memory: 512 * protocol.MiB}
			spec.Tasks = min(perArray, tasks-i*perArray)
			ids[i], err = l.users[i%users].Submit(ctx, spec)
			return err
		})
	}
	must(l, group.Wait())
	return slices.Max(ids)
}

// run submits tasks that outlast the test, and returns when their hosts know that their starts are committed.
func (l *hollowLab) run(tasks, perArray int) protocol.JobID {
	wanted := l.tally().Acknowledged + tasks
	last := l.submit(tasks, perArray, "sleep", "86400")
	l.await("all starts are acknowledged", func(t hollow.Tally) bool { return t.Acknowledged >= wanted })
	return last
}

// killLeader returns once another has heard every host and shows it as live.
func (l *hollowLab) killLeader() {
	term := l.awaitTerm(0)
	l.controllers[l.leader()].stop(syscall.SIGKILL)
	l.awaitTerm(term)
	testenv.Eventually(l, "all hosts are live", func() bool {
		hosts, err := l.api.Hosts(l.Context())
		return err == nil && !slices.ContainsFunc(hosts, func(h protocol.Host) bool { return h.Agent != "live" })
	})
}

// requireNoLoss checks, with the hosts and with the leader, that so many tasks run and none has been given up.
func (l *hollowLab) requireNoLoss(tasks int) {
	l.Helper()
	hosts, err := l.api.Hosts(l.Context())
	must(l, err)
	live, known := 0, 0
	for _, host := range hosts {
		known += host.Tasks
		if host.Agent == "live" && host.Power == protocol.PowerOn {
			live++
		}
	}
	if t := l.tally(); live != l.hosts || known != tasks || t.Running != tasks || t.Killed > 0 {
		l.Errorf("the leader has %d live hosts and %d tasks, want %d and %d; the hosts: %+v", live, known, l.hosts, tasks, t)
	}
	alerts, err := l.api.Events(l.Context(), client.EventQuery{Kind: protocol.EventAlert, Limit: 3})
	if err != nil || len(alerts) > 0 {
		l.Errorf("the alerts are %+v, %v", alerts, err)
	}
}

func TestHollowHostsRunTasksAndFollowANewLeader(t *testing.T) {
	t.Parallel()
	l := newHollowLab(t, 3, "")
	l.grow(40, 4*protocol.Core)
	short, err := l.api.Wait(t.Context(), l.submit(500, 500, "true"), nil)
	if err != nil || short.State != protocol.Succeeded {
		t.Fatalf("the short job is %+v, %v", short, err)
	}
	l.await("the results are acknowledged", func(t hollow.Tally) bool { return t.Finished == 500 })
	long := l.run(150, 10)
	l.killLeader()
	l.requireNoLoss(150)
	_, err = l.api.Cancel(t.Context(), long)
	must(t, err)
	l.await("the cancelled tasks have ended", func(t hollow.Tally) bool { return t.Finished == 510 && t.Running == 140 })
}
