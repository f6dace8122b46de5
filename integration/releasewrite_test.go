package integration

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

var release = flag.String("release", "", "have TestWriteRelease write "+releases+"/`NAME`.zip")

func TestWriteRelease(t *testing.T) {
	if *release == "" {
		t.Skip("it runs only with -release")
	}
	s := newSite(t)
	ctl := s.startController("c1", "init: true")
	host := s.startAgent(storedBoot)
	gate := s.furnish()
	recorded := record{}
	for _, question := range questions {
		answer := pick(s.get(question.Path), strings.Fields(question.Fields)...)
		if len(lacks("", answer, nil)) == 0 {
			t.Fatalf("%s says nothing", question.Path)
		}
		recorded = append(recorded, answered{question.Path, answer})
	}
	s.hepor("backup", s.path("backup"))
	ctl.stop(syscall.SIGTERM)

	// A task ends while no controller is up, so only the agent has its last words and its result.
	must(t, syscall.Kill(gate, syscall.SIGUSR1))
	testenv.Eventually(t, "a task ends unseen", s.agentHasResult)
	host.stop(syscall.SIGTERM)
	must(t, agent.KillTasks(s.path("agent")))

	text, err := json.MarshalIndent(recorded, "", " ")
	must(t, errors.Join(err, os.WriteFile(s.path(answersFile), text, 0o600)))
	s.pack(filepath.Join(releases, *release+".zip"))
}

// furnish gives the cluster something of every kind, partly in its snapshot and partly in the log behind that. It
// returns the process of job unseenJob, which ends at SIGUSR1. Jobs go by the API, which adds no folder or environment.
func (s *site) furnish() (gate int) {
	api, ctx := s.api(), s.Context()
	submit := func(name, script string, edit func(*protocol.JobSpec)) protocol.JobID {
		spec := protocol.JobSpec{Name: name, Command: []string{"/bin/sh", "-c", script}}
		spec.Arch = []protocol.Arch{protocol.AMD64}
		spec.Env = map[string]string{"WORD": "sealed"}
		if edit != nil {
			edit(&spec)
		}
		id, err := api.Submit(ctx, spec)
		must(s, err)
		return id
	}
	s.hepor("settings", "set", "heartbeat=100ms")
	s.hepor("host", "set", "h1", "--watts", "50,150")
	s.hepor("user", "add", "builder", "--account", "builder")
	s.hepor("tariff", "set", "price", "0.22", "mon-fri 07:00-20:00=0.34", "--currency", "EUR")
	// The grid is about to be cleaner, so that a flexible job is booked for later.
	var carbon protocol.SeriesRequest
	for hour, grams := range []float64{500, 500, 500, 100, 100, 100, 100, 100} {
		at := time.Now().Truncate(time.Hour).Add(time.Duration(hour) * time.Hour)
		carbon.Points = append(carbon.Points, protocol.RatePoint{Time: at, Value: grams})
	}
	must(s, api.ExtendTariff(ctx, protocol.Carbon, carbon))
	s.hepor("maintenance", "add", "--from", "2099-01-01T08:00", "--for", "4h", "--cause", "new switch")
	for _, end := range []string{"0", "0", "3"} {
		_, err := api.Wait(ctx, submit("ended", "echo $WORD; echo oops >&2; sleep 0.4; exit "+end, nil), nil)
		must(s, err)
	}
	submit("unseen", `trap 'echo last words; exit' USR1; echo $$; for i in $(seq 6000); do sleep 0.1; done`, nil)
	submit("running", "exec sleep 600", nil)
	s.snapshot("c1")
	submit("service", "exec sleep 600", func(j *protocol.JobSpec) {
		j.Service = &protocol.ServiceSpec{Min: 1, Max: 2, Health: protocol.HealthCheck{Kind: protocol.HealthNone}}
	})
	booked := submit("booked", "true", func(j *protocol.JobSpec) {
		j.Flexibility = &protocol.Flexibility{Window: protocol.DefaultWindow, Minimise: protocol.LeastCarbon}
		j.Estimate = protocol.Duration(time.Minute)
	})
	if job, err := api.Job(ctx, booked); err != nil || job.Contract.Promised.Kind != protocol.ContractDelayed {
		s.Fatalf("the job is not booked for later: %+v, %v", job.Contract, err)
	}
	submit("waiting", "echo $WORD", func(j *protocol.JobSpec) { j.Hold = true })
	submit("array", "true", func(j *protocol.JobSpec) {
		must(s, errors.Join(j.Array.UnmarshalText([]byte("1-3%2")), j.After.UnmarshalText([]byte("8"))))
	})
	testenv.Eventually(s, "the service is up and the task has spoken", func() bool {
		var said bytes.Buffer
		must(s, api.Output(ctx, unseenJob, 0, client.OutputOptions{Stdout: &said, Stderr: &said}))
		service, err := api.Service(ctx, 6)
		return err == nil && service.Healthy == 1 && json.Unmarshal(said.Bytes(), &gate) == nil
	})
	return gate
}

func (s *site) agentHasResult() bool {
	statuses, _ := filepath.Glob(s.path("agent", "attempts", "*", "status.json"))
	for _, path := range statuses {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(`"exited"`)) {
			return true
		}
	}
	return false
}

// pack writes the site's files, without the controller's ports. It fails if one says where it was written.
func (s *site) pack(to string) {
	var packed bytes.Buffer
	archive, files := zip.NewWriter(&packed), os.DirFS(s.dir)
	must(s, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || name == "c1.yaml" || name == "agent.yaml" {
			return err
		}
		content, err := fs.ReadFile(files, name)
		must(s, err)
		if name == "c1/controller.json" {
			content = regexp.MustCompile(`"ports": \[[^]]*\]`).ReplaceAll(content, []byte(`"ports": [0, 0, 0, 0]`))
		}
		for _, private := range []string{s.dir, binDir, testenv.Checkout()} {
			if bytes.Contains(content, []byte(private)) {
				s.Fatalf("%s holds %s", name, private)
			}
		}
		file, err := archive.Create(name)
		if err == nil {
			_, err = file.Write(content)
		}
		return err
	}))
	must(s, errors.Join(archive.Close(), os.MkdirAll(releases, 0o755), os.WriteFile(to, packed.Bytes(), 0o644)))
}
