// Package attached passes stdin, and output that is not stored, between the agents and the client of an attached job.
//
// It holds at most one chunk of each stream, in the leader's memory. Each sender keeps its bytes until the receiver's
// offset has passed them, so a new leader needs nothing of the old one's. The package does not know who may use it.
package attached

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// ClientTimeout is how long tasks wait for a client that is not heard from.
	ClientTimeout = 5 * time.Minute
	// staleAfter is several times the longest that an agent takes to repeat a request.
	staleAfter = 30 * time.Second
	// maxHeld bounds the chunks of all jobs. One that finds no room is sent again.
	maxHeld = 256 * protocol.MiB
)

// Relay is safe for concurrent use.
type Relay struct {
	// changed is called, without the mutex, when a client may have something new to fetch.
	changed func()
	now     func() time.Time
	// instance keeps this relay's versions apart from those of any other.
	instance string

	mu      sync.Mutex
	jobs    map[protocol.JobID]*job
	held    protocol.Bytes
	version uint64
	swept   time.Time
}

type job struct {
	// heard is when the client last asked, and used when anybody did.
	heard, used time.Time
	version     uint64
	inputs      map[protocol.AttemptID]*input
	outputs     map[Stream]*output
}

// New returns an empty relay.
func New(changed func(), now func() time.Time) *Relay {
	return &Relay{changed: changed, now: now, instance: rand.Text()[:8], jobs: map[protocol.JobID]*job{}}
}

// with runs use under the mutex.
func (r *Relay) with(id protocol.JobID, use func(*job)) {
	r.mu.Lock()
	before, now := r.version, r.now()
	j := r.jobs[id]
	if j == nil {
		j = &job{inputs: map[protocol.AttemptID]*input{}, outputs: map[Stream]*output{}}
		r.jobs[id] = j
	}
	if now.Sub(j.used) > staleAfter { // no agent has been waiting here, and the client may have been with another leader
		j.heard = now
	}
	j.used = now
	use(j)
	if now.Sub(r.swept) > staleAfter {
		r.sweep(now)
	}
	changed := r.version != before
	r.mu.Unlock()
	if changed {
		r.changed()
	}
}

// touch gives a job a new version, which ends its client's long poll.
func (r *Relay) touch(j *job) {
	r.version++
	j.version = r.version
}

// sweep forgets what agents have stopped asking about.
func (r *Relay) sweep(now time.Time) {
	r.swept = now
	for id, j := range r.jobs {
		for attempt, in := range j.inputs {
			if now.Sub(in.asked) > staleAfter {
				r.dropInput(in)
				delete(j.inputs, attempt)
			}
		}
		for stream, out := range j.outputs {
			if now.Sub(out.offered) > staleAfter {
				r.dropOutput(out)
				delete(j.outputs, stream)
			}
		}
		if now.Sub(j.used) > ClientTimeout {
			delete(r.jobs, id)
		}
	}
}

func (r *Relay) reserve(data []byte) bool {
	fits := r.held+protocol.Bytes(len(data)) <= maxHeld
	if fits {
		r.held += protocol.Bytes(len(data))
	}
	return fits
}

func (j *job) clientGone() bool { return j.used.Sub(j.heard) > ClientTimeout }

var errClientGone = protocol.Conflict.Errorf("the job's client has not been heard from for %v", ClientTimeout)

// Poll returns what a job needs of its client, and notes that the client is there.
func (r *Relay) Poll(id protocol.JobID) (needs protocol.Attachment) {
	r.with(id, func(j *job) {
		j.heard, needs.Version = j.used, r.instance+strconv.FormatUint(j.version, 10)
		for attempt, in := range j.inputs {
			if in.wanted {
				needs.Wanted = append(needs.Wanted, protocol.InputPosition{Attempt: attempt, Offset: in.offset})
			}
		}
		blocked := map[int]bool{}
		for _, out := range j.outputs {
			if out.data != nil {
				blocked[out.task] = true
			}
		}
		needs.Blocked = slices.Sorted(maps.Keys(blocked))
	})
	slices.SortFunc(needs.Wanted, func(a, b protocol.InputPosition) int { return cmp.Compare(a.Attempt, b.Attempt) })
	return needs
}
