package integration

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/heporcloud/hepor/protocol"
)

// ledger is the file to which the stream's tasks append.
type ledger []ledgerEntry

type ledgerEntry struct {
	what string
	job  int
	host protocol.HostName
	boot string
}

const started, ended = "started", "ended"

func parseLedger(text string) (book ledger, err error) {
	for line := range strings.Lines(text) {
		var e ledgerEntry
		if _, err := fmt.Sscan(line, &e.what, &e.job, &e.host, &e.boot); err != nil {
			return nil, fmt.Errorf("read %q in the ledger: %w", line, err)
		}
		book = append(book, e)
	}
	return book, nil
}

func (book ledger) count(what string, job int) (n int) {
	for _, entry := range book {
		if entry.what == what && entry.job == job {
			n++
		}
	}
	return n
}

// endedFrom counts the ends of the jobs from a number on.
func (book ledger) endedFrom(first int) (n int) {
	for _, entry := range book {
		if entry.what == ended && entry.job >= first {
			n++
		}
	}
	return n
}

// boots returns in how many boots a host has worked.
func (book ledger) boots(host protocol.HostName) int {
	seen := map[string]bool{}
	for _, entry := range book {
		if entry.host == host {
			seen[entry.boot] = true
		}
	}
	return len(seen)
}

// checkRuns wants one run of an acknowledged job, at most one of any other, and none of a parked one.
func (book ledger) checkRuns(jobs int, acknowledged map[int]protocol.JobID) (err error) {
	for n := range jobs {
		_, promised := acknowledged[n]
		if runs := book.count(started, n); runs > 1 || parked(n) && runs > 0 || promised && !parked(n) && runs == 0 {
			err = errors.Join(err, fmt.Errorf("job %d ran %d times (acknowledged: %t)", n, runs, promised))
		}
	}
	return err
}

// checkPower wants each task to have ended in the boot in which it started.
func (book ledger) checkPower() (err error) {
	for _, entry := range book {
		if entry.boot == "off" || !slices.Contains(book, ledgerEntry{ended, entry.job, entry.host, entry.boot}) {
			err = errors.Join(err, fmt.Errorf("%s lost power under job %d", entry.host, entry.job))
		}
	}
	return err
}

type verb string

const submit, read, cancel verb = "submit", "read", "cancel"

type request struct {
	verb verb
	job  int
}

// reply is zero if there is no such job.
type reply struct {
	id    protocol.JobID
	state protocol.JobState
	// twins is set if one key has made several jobs, and lost if a change got no answer.
	twins, lost bool
}

// modelJob is all that one server without replicas would know of a key. Its id is zero until somebody has seen it.
type modelJob struct {
	id    protocol.JobID
	state protocol.JobState
}

// step reports whether that server could have given a reply. A job runs and succeeds by itself, at any time, but never
// goes back. A parked one changes only when it is cancelled.
func (j modelJob) step(asked request, heard reply) (possible bool, next modelJob) {
	if asked.verb == submit {
		j.state = cmp.Or(j.state, protocol.Pending)
	} else if asked.verb == cancel && j.state != "" {
		j.state = protocol.Cancelled
	}
	j.id = cmp.Or(j.id, heard.id)
	course := []protocol.JobState{protocol.Pending, protocol.Running, protocol.Succeeded}
	switch {
	case heard.lost:
		return true, j
	case j.state == "":
		return heard == reply{}, j
	case heard.id == 0 || heard.id != j.id || heard.twins:
		return false, j
	case asked.verb == submit:
		return true, j
	case parked(asked.job):
		return heard.state == j.state, j
	default:
		return slices.Index(course, heard.state) >= slices.Index(course, j.state), modelJob{j.id, heard.state}
	}
}

// checkHistory wants each key's requests to be linearizable, which makes all of them so, and no ID to be given twice.
func checkHistory(history []porcupine.Operation) error {
	model := porcupine.Model{
		Init: func() any { return modelJob{} },
		Step: func(job, asked, heard any) (bool, any) { return job.(modelJob).step(asked.(request), heard.(reply)) },
	}
	byKey, keyOf := map[int][]porcupine.Operation{}, map[protocol.JobID]int{}
	for _, operation := range history {
		n, id := operation.Input.(request).job, operation.Output.(reply).id
		if other, taken := keyOf[id]; taken && id != 0 && other != n {
			return fmt.Errorf("the jobs %d and %d have the same ID, %d", other, n, id)
		}
		byKey[n], keyOf[id] = append(byKey[n], operation), n
	}
	for _, n := range slices.Sorted(maps.Keys(byKey)) {
		if result := porcupine.CheckOperationsTimeout(model, byKey[n], commandPatience); result != porcupine.Ok {
			return fmt.Errorf("the linearizability of job %d is %s: %+v", n, result, byKey[n])
		}
	}
	return nil
}

func TestChaosChecksOfTheLedgerCanFail(t *testing.T) {
	const sound = "started 0 a b1\nended 0 a b1\n"
	for name, test := range map[string]struct{ ledger, want string }{
		"sound":               {sound, "<nil>"},
		"unacknowledged":      {sound + "started 1 a b2\nended 1 a b2", "<nil>"},
		"lost":                {"", "job 0 ran 0 times"},
		"repeated":            {sound + sound, "job 0 ran 2 times"},
		"cancelled, yet ran":  {sound + "started 4 a b1\nended 4 a b1", "job 4 ran 1 times"},
		"cut short":           {"started 0 a b1", "a lost power under job 0"},
		"ended in a shutdown": {"started 0 a b1\nended 0 a off", "a lost power under job 0"},
	} {
		book, err := parseLedger(test.ledger)
		must(t, err)
		err = errors.Join(book.checkRuns(5, map[int]protocol.JobID{0: 1, 4: 2}), book.checkPower())
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v, want %s", name, err, test.want)
		}
	}
}

func TestChaosChecksOfTheHistoryCanFail(t *testing.T) {
	type step struct {
		request
		reply
	}
	const job, parkedJob = 3, 4
	say := func(v verb, n int, id protocol.JobID, state protocol.JobState) step {
		return step{request{v, n}, reply{id: id, state: state}}
	}
	submitted, waiting := say(submit, job, 7, ""), say(submit, parkedJob, 8, "")
	cancelled, lost := say(cancel, parkedJob, 8, protocol.Cancelled), step{request{submit, job}, reply{lost: true}}
	for name, test := range map[string]struct {
		steps []step
		sound bool
	}{
		"sound":                {[]step{submitted, waiting, say(read, job, 7, protocol.Succeeded), cancelled}, true},
		"late and unanswered":  {[]step{lost, say(read, job, 0, ""), say(read, job, 7, protocol.Pending)}, true},
		"forgotten submit":     {[]step{submitted, say(read, job, 0, "")}, false},
		"forgotten key":        {[]step{submitted, say(submit, job, 9, "")}, false},
		"forgotten cancel":     {[]step{waiting, cancelled, say(read, parkedJob, 8, protocol.Pending)}, false},
		"cancelled by nobody":  {[]step{waiting, say(read, parkedJob, 8, protocol.Cancelled)}, false},
		"submitted by nobody":  {[]step{say(read, job, 7, protocol.Pending)}, false},
		"one ID for two keys":  {[]step{submitted, say(submit, parkedJob, 7, "")}, false},
		"two jobs for one key": {[]step{submitted, {request{read, job}, reply{7, protocol.Pending, true, false}}}, false},
		"stale read": {
			[]step{submitted, say(read, job, 7, protocol.Succeeded), say(read, job, 7, protocol.Running)}, false,
		},
	} {
		var history []porcupine.Operation
		for i, s := range test.steps {
			operation := porcupine.Operation{Input: s.request, Call: int64(2 * i), Output: s.reply, Return: int64(2*i + 1)}
			if s.lost {
				operation.Return = math.MaxInt64
			}
			history = append(history, operation)
		}
		if err := checkHistory(history); (err == nil) != test.sound {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestChaosCheckOfTheReplicasCanFail(t *testing.T) {
	at := func(index uint64, hash string) protocol.Member {
		return protocol.Member{Voter: true, Applied: index, Hash: hash}
	}
	if all, err := agreement([]protocol.Member{at(5, "a"), at(5, "a"), at(4, "b")}); all || err != nil {
		t.Errorf("a replica that lags: %t, %v", all, err)
	}
	if _, err := agreement([]protocol.Member{at(5, "a"), at(5, "b"), at(4, "c")}); err == nil {
		t.Error("two hashes at one index pass")
	}
}
