package learner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// cluster runs seeded jobs on one host, and does what the engine does with a Learner. Every batch goes through the log.
type cluster struct {
	t       *testing.T
	state   *state.State
	learner *Learner
	random  *rand.Rand
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCluster(t *testing.T, format state.Format) *cluster {
	c := &cluster{t: t, state: state.NewIn(format), random: rand.New(rand.NewPCG(1, 2))}
	c.learner = New(c.state)
	facts := protocol.HostFacts{
		Arch: protocol.AMD64, Model: "box", MHz: 3000,
		Capacity: protocol.Resources{CPU: 8 * protocol.Core, Memory: 64 * protocol.GiB},
	}
	c.commit(&state.Enrol{Host: "a"}, &state.Describe{Host: "a", Facts: facts},
		&state.Boot{Host: "a", Boot: "first", Serial: wire.Serial{Life: 1}})
	c.setScheme(protocol.ClassAll)
	return c
}

func (c *cluster) commit(commands ...state.Command) {
	c.t.Helper()
	batch := state.Batch{Format: c.state.Format(), At: c.state.Clock}
	switch commands[0].(type) {
	case *state.Upgrade, *state.SaveModels: // they take no time, so that jobs end at the same times with and without them
	default:
		batch.At = batch.At.Add(time.Minute)
	}
	for _, command := range commands {
		batch.Entries = append(batch.Entries, state.Entry{Command: command})
	}
	for _, outcome := range c.state.Apply(must(state.DecodeBatch(must(batch.Encode())))).Outcomes {
		if outcome.Err != nil {
			c.t.Fatal(outcome.Err)
		}
	}
	if err := c.learner.CatchUp(); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) setScheme(scheme protocol.ClassScheme) {
	settings := c.state.Settings
	settings.Classes = scheme
	c.commit(&state.SetSettings{Settings: settings})
}

// run runs jobs of two tasks, one after another. Each gives four observations.
func (c *cluster) run(jobs int) {
	for range jobs {
		spec := protocol.JobSpec{
			Name: fmt.Sprint("job", c.random.IntN(5)), Command: []string{"true"}, Tasks: 2, Memory: protocol.GiB,
			Cores: protocol.Core * protocol.CPU(1+c.random.IntN(2)),
		}
		id, first, owner := c.state.LastJob+1, c.state.LastAttempt+1, protocol.UserName(fmt.Sprint("u", c.random.IntN(3)))
		c.commit(&state.Submit{ID: id, Submission: state.Submission{Owner: owner, Spec: spec.WithDefaults(protocol.AMD64)}},
			&state.Place{
				Job: id, First: first, Platform: protocol.Process, Shares: []state.Share{{Host: "a", Tasks: 2}},
				Class: c.learner.Models().ClassOf(owner, spec.Name),
			})
		c.commit(&state.Progress{Host: "a", Attempts: []wire.AttemptReport{c.success(first), c.success(first + 1)}})
	}
}

func (c *cluster) success(id protocol.AttemptID) wire.AttemptReport {
	runtime := protocol.Duration(50*time.Second) + protocol.Duration(c.random.Int64N(int64(10*time.Second)))
	return wire.AttemptReport{ID: id, Started: true, Result: &protocol.Result{
		Outcome: protocol.Exited, Runtime: runtime, CPUTime: runtime / protocol.Duration(1+c.random.IntN(4)),
		PeakMemory: protocol.MiB * protocol.Bytes(100+c.random.IntN(400)),
		Activity:   &protocol.Activity{Disk: protocol.MiB * protocol.Bytes(c.random.IntN(100))},
	}}
}

func (c *cluster) save() {
	c.commit(&state.SaveModels{Checkpoint: must(c.learner.Models().Encode()), Observed: c.learner.trained})
}

// elect replaces the leader by one that has only a snapshot, and returns the error of its first CatchUp.
func (c *cluster) elect() error {
	c.state = must(state.FromSnapshot(must(c.state.Snapshot())))
	c.learner = New(c.state)
	return c.learner.CatchUp()
}

func text(models predictors.Models) []byte { return must(json.Marshal(models)) }

func TestEveryLeaderReachesTheModelsThatFormat1Trains(t *testing.T) {
	upgrade := func(c *cluster) { c.commit(&state.Upgrade{To: state.Format2}) }
	elect := func(c *cluster) {
		if err := c.elect(); err != nil {
			c.t.Fatal(err)
		}
	}
	nothing, save := func(*cluster) {}, (*cluster).save
	train := func(t *testing.T, format state.Format, steps ...func(*cluster)) *cluster {
		c := newCluster(t, format)
		for i, step := range steps {
			c.run(40)
			if i == 1 {
				c.setScheme(protocol.ClassPair)
			}
			step(c)
		}
		return c
	}
	want := text(train(t, state.Format1, nothing, nothing, nothing, nothing).state.Format1Models())
	for _, learnt := range []string{`"users":{"writes"`, `"place"`, `"lessons"`, `"risk"`, `"sizes"`} {
		if !bytes.Contains(want, []byte(learnt)) {
			t.Fatalf("the jobs have taught the models no %s", learnt)
		}
	}
	for name, test := range map[string]struct {
		format state.Format
		steps  []func(*cluster)
	}{
		"still in format 1":              {state.Format1, []func(*cluster){nothing, elect, nothing, nothing}},
		"one leader":                     {state.Format2, []func(*cluster){nothing, nothing, save, nothing}},
		"elected before a checkpoint":    {state.Format2, []func(*cluster){elect, nothing, nothing, elect}},
		"elected after checkpoints":      {state.Format2, []func(*cluster){save, elect, save, elect}},
		"upgraded":                       {state.Format1, []func(*cluster){nothing, nothing, upgrade, nothing}},
		"upgraded and elected":           {state.Format1, []func(*cluster){nothing, nothing, upgrade, elect}},
		"upgraded, saved and re-elected": {state.Format1, []func(*cluster){upgrade, nothing, save, elect}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := text(*train(t, test.format, test.steps...).learner.Models()); !bytes.Equal(got, want) {
				t.Errorf("the models are\n%.300s\nwant\n%.300s", got, want)
			}
		})
	}
}

func TestFromFormat2OnNothingTrainsTheModelsInTheState(t *testing.T) {
	c := newCluster(t, state.Format1)
	c.run(5)
	c.commit(&state.Upgrade{To: state.Format2})
	before := text(c.state.Format1Models())
	c.run(5)
	if !bytes.Equal(text(c.state.Format1Models()), before) {
		t.Error("the models of format 1 changed after the upgrade")
	}
	c.save()
	if !bytes.Equal(text(c.state.Format1Models()), text(predictors.NewModels())) {
		t.Error("the models of format 1 are still stored beside the checkpoint")
	}
}

func TestAnUnreadableCheckpointIsReportedOnceAndLearningGoesOn(t *testing.T) {
	c := newCluster(t, state.Format2)
	c.run(3)
	c.commit(&state.SaveModels{Checkpoint: []byte("of a later release"), Observed: c.learner.trained})
	c.run(1)
	if err := c.elect(); err == nil {
		t.Error("the checkpoint was read")
	}
	c.run(1)
	if runs := c.learner.Models().Scaling.Added; runs != 2 {
		t.Errorf("the models know %d jobs, want the 2 since the checkpoint", runs)
	}
}

func TestACheckpointIsDueOnlyAfterEnoughObservations(t *testing.T) {
	c := newCluster(t, state.Format2)
	for must(c.learner.Checkpoint()) == nil && c.state.Training.Observed < state.MaxObservations {
		c.run(1)
	}
	if observed := c.state.Training.Observed; observed < checkpointAfter || observed >= checkpointAfter+4 {
		t.Fatalf("the first checkpoint came after %d observations", observed)
	}
	save := must(c.learner.Checkpoint())
	c.run(1)
	c.commit(save)
	if left := len(c.state.Training.Observations); left != 4 || must(c.learner.Checkpoint()) != nil {
		t.Errorf("%d observations are left, want the last job's 4 and no checkpoint due", left)
	}
}
