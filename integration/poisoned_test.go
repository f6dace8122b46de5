package integration

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// poisonedFolders holds, for each poison, a site in which release 1 has logged it.
const poisonedFolders = "testdata/poisoned/"

var writePoisoned = flag.Bool("write-poisoned", false, "have TestWritePoisonedFolders write "+poisonedFolders)

// poison is a request that release 1 logged, and after which it could not go on. Each site has the ended job 1 and
// the held job 2 by then.
type poison struct {
	name string
	send func(*site)
	// fatal marks one at which release 1 exits.
	fatal bool
	// kept checks that the request has taken effect, with the host's agent up. It is given the stored log.
	kept func(s *site, log []byte)
}

// bare keeps the writer's folder and environment out of a job.
func bare(verb, flags string, command ...string) []string {
	return append(strings.Fields(verb+" --scratch --clean-env --arch amd64 "+flags+" --"), command...)
}

func submitted3(s *site, _ []byte) { s.hepor("wait", "3") }

// quoteKept accepts the logged quote. Unless it has just been written, it has expired and is answered by a fresh one.
func quoteKept(s *site, log []byte) {
	id := regexp.MustCompile(`"quote":\{"id":"(\w+)"`).FindSubmatch(log)[1]
	if got := s.try("accept", string(id)+"-1"); got.code != 0 && !strings.Contains(got.stderr, "choose from the fresh") {
		s.Errorf("accepting the quote gives %+v", got)
	}
}

// startSecondAgent runs the faster host h2, outside the site's folder.
func (s *site) startSecondAgent() {
	first, err := os.ReadFile(s.path("agent.yaml"))
	must(s, err)
	second := &site{s.terminal, s.TempDir()}
	text := strings.NewReplacer("h1", "h2", "m1", "m2", "2400", "3000", s.dir, second.dir).Replace(string(first))
	must(s, os.WriteFile(second.path("agent.yaml"), []byte(text), 0o600))
	second.joinAgent()
	second.runAgent()
	api := s.api()
	testenv.Eventually(s, "h2 is up", func() bool {
		host, err := api.Host(s.Context(), "h2")
		return err == nil && host.Power == protocol.PowerOn
	})
}

var poisons = []poison{
	{name: "long-limit", fatal: true, kept: quoteKept, send: func(s *site) {
		s.try(bare("quote", "--cores 8 --serial 0% --duration 1h --time-limit 9999d", "true")...)
	}},
	{name: "learnt-durations", fatal: true, kept: quoteKept, send: func(s *site) {
		s.hepor(bare("run", "--name fit --cores 2", "sleep", "15")...)
		for range 3 {
			s.hepor(bare("run", "--name fit --cores 4", "true")...)
		}
		for days := 7; days < 10_000; days *= 3 { // a week is enough where "true" takes a few milliseconds
			if s.try(bare("quote", fmt.Sprintf("--name fit --cores 4 --time-limit %dd", days), "true")...).code != 0 {
				return
			}
		}
	}},
	{name: "long-duration", fatal: true, kept: submitted3, send: func(s *site) {
		s.try(bare("submit", "--durations 64=365d --serial 0%", "true")...)
	}},
	{name: "short-duration", fatal: true, kept: submitted3, send: func(s *site) {
		s.startSecondAgent() // on which the job rounds to no time at all
		s.try(bare("submit", "--duration 1ns", "true")...)
	}},
	{
		name: "year-10000",
		send: func(s *site) {
			until := time.Date(9999, 12, 31, 23, 59, 59, 0, time.FixedZone("", -5*3600))
			window := protocol.MaintenanceWindow{From: until.AddDate(-7000, 0, 0), Until: until}
			_, _ = s.api().AddMaintenance(s.Context(), window) // release 1 stores it, and cannot write its answer
			if s.try("backup", s.path("backup")).code == 0 {
				s.Fatal("the window has not broken backups")
			}
		},
		kept: func(s *site, _ []byte) {
			// There are several, since the client tried again after each answer that release 1 could not write.
			windows := ask[[]protocol.MaintenanceWindow](s.terminal, "maintenance")
			if len(windows) == 0 || windows[len(windows)-1].ID != len(windows) || windows[0].From.Year() != 3000 ||
				windows[0].Until.Year() != 9999 {
				s.Errorf("the windows are %v", windows)
			}
		},
	},
	{
		name: "aftercorr",
		send: func(s *site) {
			s.try(bare("submit", "--array 0-99999 --after aftercorr"+strings.Repeat(":2", 1000), "true")...)
		},
		kept: func(s *site, _ []byte) {
			if job, err := s.api().Job(s.Context(), 3); err != nil || job.Pending != 100_000 ||
				!strings.Contains(job.Waiting, "corresponding tasks of job 2") {
				s.Errorf("the array has %d tasks %q, %v", job.Pending, job.Waiting, err)
			}
		},
	},
}

func TestWritePoisonedFolders(t *testing.T) {
	if !*writePoisoned {
		t.Skip("it runs only with -write-poisoned, and by itself")
	}
	must(t, os.CopyFS(binDir, os.DirFS(testenv.Release(t, testenv.Release1))))
	build = func() error { return nil }
	must(t, os.MkdirAll(poisonedFolders, 0o755))
	for _, p := range poisons {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			ctl, host := s.startController("c1", "init: true"), s.startAgent(storedBoot)
			s.hepor(bare("run", "--name before", "echo", "before")...)
			s.hepor(bare("submit", "--name held --hold", "true")...)
			s.snapshot("c1")
			p.send(s)
			if p.fatal {
				testenv.Eventually(t, "release 1 exits", func() bool { return !alive(ctl.command.Process.Pid) })
			}
			ctl.stop(syscall.SIGKILL)
			host.stop(syscall.SIGTERM)
			must(t, agent.KillTasks(s.path("agent")))
			must(t, os.WriteFile(s.path(answersFile), []byte("[]"), 0o600))
			s.pack(poisonedFolders + p.name + ".zip")
		})
	}
}

func (d *daemon) peakMemory() protocol.Bytes {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.command.Process.Pid))
	must(d, err)
	kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(d, err)
	return protocol.Bytes(kibibytes) * protocol.KiB
}

func TestFoldersThatRelease1PoisonedOpenWhole(t *testing.T) {
	t.Parallel()
	for _, p := range poisons {
		for _, way := range []string{"start", "recover"} {
			t.Run(p.name+"/"+way, func(t *testing.T) {
				s := unpack(t, poisonedFolders+p.name+".zip")
				log, err := os.ReadFile(s.path("c1", "raft", "raft.db"))
				must(t, err)
				if way == "recover" {
					s.hepor("controller", "recover", "--others-are-gone", "--config", s.configure("c1"))
				}
				ctl := s.open()
				s.startAgent(storedBoot)
				if said, held := s.hepor("logs", "1"), ask[protocol.Explanation](s.terminal, "explain", "2"); said != "before" ||
					!held.Held {
					t.Errorf("job 1 printed %q, and job 2 is %+v", said, held.Job)
				}
				s.hepor(bare("run", "", "true")...)
				s.hepor("backup", s.path("backup"))
				p.kept(s, log)
				if peak := ctl.peakMemory(); peak > 400*protocol.MiB {
					t.Errorf("the controller has taken %v", peak)
				}
			})
		}
	}
}
