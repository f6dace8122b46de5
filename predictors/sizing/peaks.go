package sizing

import (
	"encoding/json"
	"errors"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Request is what a job asks of memory.
type Request struct {
	User, Name string
	Tasks      int
	// Memory is for each task, or zero if the job names none.
	Memory protocol.Bytes
}

// Peaks sizes memory from the peaks of earlier runs. Its zero value is ready for use, and its size is bounded. Add
// computes in integers, so that it gives the same result on every machine.
//
// A job gets a margin over the highest recent peak of similar runs. For each kind of evidence, Peaks counts how often
// each margin would have been too small. It chooses the margin with the least sum of memory held and expected cost of
// running short, and adjusts that cost so that about 0.4% of jobs run short.
type Peaks struct{ kept peaks }

type peaks struct {
	Users  map[uint32]*user `json:"users,omitempty"`
	Writes uint64           `json:"writes,omitempty"`
	Risk   risk             `json:"risk,omitzero"`
}

type user struct {
	Written uint64 `json:"written"`
	Runs    []peak `json:"runs"`
}

type peak struct {
	Name  uint32         `json:"n"`
	Tasks int            `json:"t"`
	Asked protocol.Bytes `json:"a"`
	Used  protocol.Bytes `json:"u"`
}

// Advice is the memory to reserve for each task of a job, and the evidence for it.
type Advice struct {
	// Memory is at most the request. For a job that names none it is the estimate, or zero without evidence.
	Memory protocol.Bytes `json:"memory_bytes"`
	// Peak is the highest among this many similar Runs.
	Peak protocol.Bytes `json:"peak_bytes,omitempty"`
	Runs int            `json:"runs,omitempty"`
	// Evidence numbers the kind of evidence, for Add.
	Evidence int `json:"evidence,omitempty"`
}

func hash(text string) uint32 {
	sum := fnv.New32a()
	sum.Write([]byte(text))
	return sum.Sum32()
}

// Advise sizes a job whose tasks are expected to run for this long.
func (p *Peaks) Advise(job Request, runtime time.Duration) Advice {
	advice := p.evidence(job)
	switch {
	case advice.Runs == 0:
		advice.Memory = job.Memory
	case job.Memory == 0:
		advice.Memory = advice.Peak + advice.Peak/2
	default:
		advice.Memory = p.kept.Risk.cheapest(advice, job.Memory, stake(job, runtime))
	}
	return advice
}

// evidence finds the recent peak of the user's runs with this name, request and number of tasks, else with any
// number of tasks.
func (p *Peaks) evidence(job Request) (advice Advice) {
	own, name := p.kept.Users[hash(job.User)], hash(job.Name)
	if own == nil {
		return advice
	}
	for matchLevel := range matchLevels {
		lowest := protocol.Bytes(math.MaxInt64)
		for i := len(own.Runs) - 1; i >= 0 && advice.Runs < recentRuns; i-- {
			run := &own.Runs[i]
			if run.Name == name && run.Asked == job.Memory && (matchLevel > 0 || run.Tasks == job.Tasks) {
				advice.Peak, lowest, advice.Runs = max(advice.Peak, run.Used), min(lowest, run.Used), advice.Runs+1
			}
		}
		if advice.Runs > 0 {
			advice.Evidence = kindOfEvidence(matchLevel, advice, lowest, job.Memory)
			break
		}
	}
	return advice
}

// stake is the memory that a job would hold at full size, in MiB-seconds, within what sums can bear.
func stake(job Request, runtime time.Duration) int64 {
	const most = 1 << 50
	product := int64(1)
	for _, factor := range [...]int64{int64(job.Memory / protocol.MiB), int64(job.Tasks), int64(runtime / time.Second)} {
		factor = min(max(factor, 1), most)
		product = min(product, most/factor) * factor
	}
	return product
}

// Add records the most that a task of a job used, and whether the advice given at its submission was enough.
func (p *Peaks) Add(job Request, given Advice, used protocol.Bytes, runtime time.Duration) {
	if used <= 0 {
		return
	}
	used = min(used, maxBytes)
	if job.Memory > 0 {
		p.kept.Risk.add(given, job.Memory, used, stake(job, runtime))
	}
	own := p.kept.touch(hash(job.User))
	added := peak{Name: hash(job.Name), Tasks: job.Tasks, Asked: job.Memory, Used: used}
	oldest, alike := 0, 0
	for i, run := range slices.Backward(own.Runs) {
		if run.Name == added.Name && run.Tasks == added.Tasks && run.Asked == added.Asked {
			oldest, alike = i, alike+1
		}
	}
	if alike >= recentRuns {
		own.Runs = slices.Delete(own.Runs, oldest, oldest+1)
	} else if len(own.Runs) >= runsPerUser {
		own.Runs = slices.Delete(own.Runs, 0, 1)
	}
	own.Runs = append(own.Runs, added)
}

// touch returns a user for writing. A new one may displace the one that was written longest ago.
func (p *peaks) touch(key uint32) *user {
	if p.Users == nil {
		p.Users = map[uint32]*user{}
	}
	if p.Users[key] == nil {
		if len(p.Users) >= maxUsers {
			oldest, written := key, uint64(math.MaxUint64)
			for other, u := range p.Users {
				if u.Written < written {
					oldest, written = other, u.Written
				}
			}
			delete(p.Users, oldest)
		}
		p.Users[key] = &user{}
	}
	p.Writes++
	p.Users[key].Written = p.Writes
	return p.Users[key]
}

// MarshalJSON writes all of p. Equal values give equal bytes.
func (p Peaks) MarshalJSON() ([]byte, error) { return json.Marshal(p.kept) }

// UnmarshalJSON reads what MarshalJSON wrote. It leaves p unchanged on an error.
func (p *Peaks) UnmarshalJSON(data []byte) error {
	var kept peaks
	if err := json.Unmarshal(data, &kept); err != nil {
		return err
	}
	for _, u := range kept.Users {
		if u == nil || slices.ContainsFunc(u.Runs, func(run peak) bool { return run.Used <= 0 || run.Used > maxBytes }) {
			return errors.New("the history of memory peaks is damaged")
		}
	}
	p.kept = kept
	return nil
}
