package integration

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sync/errgroup"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxJobs bounds the stream, and fits one page of the API.
	maxJobs = 1000
	// maxBacklog and maxUnanswered slow the stream down to what a busy machine can take.
	maxBacklog, maxUnanswered = 20, 4
	submitPeriod              = 400 * time.Millisecond
	readPeriod                = 200 * time.Millisecond
)

// ledgerScript notes, before and after its work, the boot that the emulated host says it is in. The host withdraws that
// file as the first step of any shutdown or power cut.
const ledgerScript = `note() {
	echo "$1 $JOB $HEPOR_HOST $(cat "/data/hosts/$HEPOR_HOST/boot" || echo off)" >>/shared/ledger
}
note started
i=0; until [ -e /shared/release ] || [ $i = "$HALF_SECONDS" ]; do sleep 0.5; i=$((i+1)); done
note ended`

// The stream numbers its jobs from 0. The number is a job's name and idempotency key, and decides what it does.
func numberOf(job protocol.Job) int {
	n, _ := strconv.Atoi(job.Name)
	return n
}

func parked(n int) bool { return n%5 == 4 }

func specOf(n int) protocol.JobSpec {
	spec := protocol.JobSpec{
		Name: strconv.Itoa(n), Script: ledgerScript,
		Env: map[string]string{"PATH": "/bin", "JOB": strconv.Itoa(n), "HALF_SECONDS": "1"},
	}
	switch {
	case n < len(anchorHosts):
		spec.Hosts, spec.Env["HALF_SECONDS"] = anchorHosts[n:n+1], "2000"
	case parked(n):
		spec.Hosts = []protocol.HostName{drainedHost}
	case n%5 == 2:
		spec.Hosts = []protocol.HostName{sleeperHosts[n/5%len(sleeperHosts)]}
	}
	return spec.WithDefaults(protocol.Arch(runtime.GOARCH))
}

// stream submits jobs at a steady rate, has a reader at each controller, and records all that they ask and hear.
type stream struct {
	apis  []endpoint
	began time.Time
	stop  func()

	mu   sync.Mutex
	jobs int
	// due counts the acknowledged jobs that are to run, and done those that are known to have.
	due, done    int
	acknowledged map[int]protocol.JobID
	history      []porcupine.Operation
}

func startStream(tb testing.TB, apis []endpoint) *stream {
	ctx, end := context.WithCancel(tb.Context())
	var all sync.WaitGroup
	s := &stream{apis: apis, began: time.Now(), acknowledged: map[int]protocol.JobID{}}
	s.stop = func() { end(); all.Wait() }
	tb.Cleanup(s.stop)
	// Several requests may be open, so some to a paused controller meet it when it returns.
	every := func(period time.Duration, act func()) {
		all.Go(func() {
			var open errgroup.Group
			open.SetLimit(maxUnanswered)
			defer func() { _ = open.Wait() }()
			for tick := time.Tick(period); s.next() < maxJobs; {
				select {
				case <-ctx.Done():
					return
				case <-tick:
					open.TryGo(func() error { act(); return nil })
				}
			}
		})
	}
	every(submitPeriod, func() { s.add(ctx) })
	for _, api := range apis {
		every(readPeriod, func() { s.revisit(api) })
	}
	return s
}

// next returns the number that the next job will have.
func (s *stream) next() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs
}

func (s *stream) noteDone(jobs int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done = jobs
}

// add submits a new job. It gives up on some at the first failure, and retries the others at each controller in turn.
func (s *stream) add(ctx context.Context) {
	s.mu.Lock()
	n, behind := s.jobs, s.due-s.done >= maxBacklog
	if !behind {
		s.jobs++
	}
	s.mu.Unlock()
	if behind {
		return
	}
	tries := 4
	if n < len(anchorHosts) {
		tries = 100
	} else if n%4 == 3 {
		tries = 1
	}
	for try := range tries {
		if ctx.Err() != nil || s.submit(s.apis[(n+try)%len(s.apis)], n) {
			return
		}
	}
}

// revisit reads, repeats or cancels one of the latest jobs.
func (s *stream) revisit(api endpoint) {
	s.mu.Lock()
	n := max(s.jobs-1-rand.N(8), 0)
	id, known := s.acknowledged[n]
	s.mu.Unlock()
	switch choice := rand.N(10); {
	case !known || choice < 3:
		s.find(api, n)
	case choice == 3:
		s.submit(api, n)
	case choice == 4 && parked(n):
		s.cancel(api, n, id)
	default:
		s.read(api, n, id)
	}
}

// record makes a request, and reports whether it was answered.
func (s *stream) record(asked request, call func() (reply, error)) bool {
	called := time.Since(s.began)
	heard, err := call()
	returned := time.Since(s.began)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Code == protocol.NotFound {
		heard, err = reply{}, nil
	}
	if err != nil {
		if asked.verb == read {
			return false
		}
		heard, returned = reply{lost: true}, math.MaxInt64 // It may take effect at any later time, or never.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.acknowledged[asked.job]; !known && asked.verb == submit && err == nil {
		s.acknowledged[asked.job] = heard.id
		if !parked(asked.job) {
			s.due++
		}
	}
	s.history = append(s.history,
		porcupine.Operation{Input: asked, Call: int64(called), Output: heard, Return: int64(returned)})
	return err == nil
}

func (s *stream) submit(api endpoint, n int) bool {
	return s.record(request{submit, n}, func() (reply, error) {
		var answer protocol.Submitted
		body, err := json.Marshal(specOf(n))
		if err == nil {
			err = api.call(http.MethodPost, "/v1/jobs", strconv.Itoa(n), body, &answer)
		}
		return reply{id: answer.ID}, err
	})
}

func (s *stream) read(api endpoint, n int, id protocol.JobID) {
	s.record(request{read, n}, func() (reply, error) {
		var job protocol.Job
		err := api.call(http.MethodGet, "/v1/jobs/"+id.String(), "", nil, &job)
		return reply{id: job.ID, state: job.State}, err
	})
}

// find reads a job by its name, which also shows one whose submit was not answered, and a second one.
func (s *stream) find(api endpoint, n int) bool {
	return s.record(request{read, n}, func() (reply, error) {
		var jobs []protocol.Job
		if err := api.call(http.MethodGet, "/v1/jobs?all=true&name="+strconv.Itoa(n), "", nil, &jobs); len(jobs) == 0 {
			return reply{}, err
		}
		return reply{id: jobs[0].ID, state: jobs[0].State, twins: len(jobs) > 1}, nil
	})
}

func (s *stream) cancel(api endpoint, n int, id protocol.JobID) {
	s.record(request{cancel, n}, func() (reply, error) {
		var job protocol.Job
		err := api.call(http.MethodPost, "/v1/jobs/"+id.String()+"/cancel", "", nil, &job)
		return reply{id: job.ID, state: job.State}, err
	})
}
