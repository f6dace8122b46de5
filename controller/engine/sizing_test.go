package engine_test

import (
	"fmt"
	"strings"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// need is what the tasks of the jobs of one name really use. They take their cores from the list in turn.
type need struct {
	cores  []protocol.CPU
	memory protocol.Bytes
}

// need returns false for a task that is not measured.
func (m *machine) need(t *task) (protocol.Resources, bool) {
	n, set := m.w.needs[t.spec.Name]
	if !set {
		return protocol.Resources{}, false
	}
	return protocol.Resources{CPU: n.cores[t.Task%len(n.cores)], Memory: n.memory}, true
}

func (m *machine) measure(t *task, result *protocol.Result) {
	if used, measured := m.need(t); measured {
		result.CPUTime, result.PeakMemory = protocol.Duration(float64(result.Runtime)*used.CPU.Cores()), used.Memory
	}
}

// promised returns what a task may count on, which for a shrunk one only the state knows.
func (m *machine) promised(t *task) protocol.Resources {
	if t.Shrunk == 0 {
		return t.spec.Each()
	}
	if attempt := m.w.state.Host(m.name).Attempt(t.ID); attempt != nil {
		return attempt.Reserved
	}
	return protocol.Resources{}
}

// rightSize plays the verbs about what tasks use.
func (l line) rightSize(verb string) bool {
	w := l.w
	switch verb {
	case "needs": // needs NAME cores=1,3 memory=1GiB
		var n need
		for text := range strings.SplitSeq(l.option("cores", "1"), ",") {
			n.cores = append(n.cores, 0)
			l.parse(text, &n.cores[len(n.cores)-1])
		}
		l.parse(l.option("memory", "0"), &n.memory)
		if w.needs == nil {
			w.needs = map[string]need{}
		}
		w.needs[l.words[0]] = n
	case "burst": // burst JOB cores=2 memory=1GiB is one sample of the job's first task
		attempt := l.firstAttempt()
		use := engine.Use{Attempt: attempt.ID}
		l.parse(l.option("cores", "0"), &use.CPU)
		l.parse(l.option("memory", "0"), &use.Memory)
		w.tell(engine.Loaded{Host: attempt.Host, Uses: []engine.Use{use}})
	case "kill": // kill JOB as=OUTCOME ends its first task
		attempt, outcome := l.firstAttempt(), protocol.Outcome(l.option("as", string(protocol.OutOfMemory)))
		w.machine(string(attempt.Host)).finish(attempt.ID, protocol.Result{Outcome: outcome, ExitCode: 137})
	case "reserved":
		for _, job := range w.state.JobsInOrder() {
			w.say("? job %d has %s", job.ID, reservations(job))
		}
	case "advise": // advise NAME
		job := &state.Job{Submission: state.Submission{Owner: "ada", Spec: protocol.JobSpec{Name: l.words[0]}}}
		a := w.state.Sizes.Kind(job).Advice()
		w.say("? %q after %d jobs: uses %v, should ask for %v; %v at stake, %v freed", a.Verdict, a.Jobs, a.Used,
			a.Suggested, a.AtStake, a.Freed)
	default:
		return false
	}
	return true
}

func (l line) firstAttempt() *state.Attempt {
	return l.w.state.Jobs[protocol.JobID(l.w.number(l.words[0]))].Tasks[0].Attempt
}

func reservations(job *state.Job) string {
	var parts []string
	for _, task := range job.Tasks {
		if task.State == protocol.Running {
			parts = append(parts, fmt.Sprint(task.Attempt.Reserved))
		}
	}
	if job.Size != nil && job.Size.WhyNotShrunk != "" {
		parts = append(parts, "in full since "+job.Size.WhyNotShrunk)
	}
	return strings.Join(parts, "; ")
}
