// Package predictors gathers the models that learn from finished jobs, and trains them on observations. Each model is a
// package below it, as are the forecasters of load and power, which learn from samples instead.
//
// It is pure, and knows nothing of the cluster's state. Training is deterministic: the same observations in the same
// order give the same models on every machine.
package predictors

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/predictors/scaling"
	"github.com/heporcloud/hepor/predictors/sizing"
	"github.com/heporcloud/hepor/protocol"
)

// Models refers to one of each model. No field is nil. Only Train may change what they point to.
type Models struct {
	// Runtimes predicts how long a job takes at the reference clock.
	Runtimes *runtime.History `json:"runtimes"`
	// Speeds converts a runtime from one host model and platform to another.
	Speeds *runtime.Speeds `json:"speeds"`
	// Classes knows which resources a job uses most, and how much neighbours of its class slow it.
	Classes *class.History `json:"classes"`
	// Peaks advises how much memory to reserve.
	Peaks *sizing.Peaks `json:"peaks"`
	// Scaling knows how long a job takes on other numbers of cores.
	Scaling *scaling.History `json:"scaling"`
}

// NewModels returns models that have learnt nothing.
func NewModels() Models {
	return Models{
		Runtimes: new(runtime.History), Speeds: new(runtime.Speeds), Classes: new(class.History),
		Peaks: new(sizing.Peaks), Scaling: new(scaling.History),
	}
}

// Train learns from one observation. Pass them in the order in which they were made.
//
// A cluster that still has a controller of release 1 calls this while it applies the log, and must reach the bytes that
// release 1 does. So a change to what a model stores must leave these five as they are, and add a new one.
func (m *Models) Train(o *Observation) {
	job := &o.Job
	if run := o.Run; run != nil {
		if run.Place != "" {
			m.Speeds.Add(*job, run.Place, run.Runtime)
		}
		m.Runtimes.Add(runtime.Run{Job: *job, Runtime: run.Work, Ended: run.Ended})
	}
	if usage := o.Usage; usage != nil {
		m.Classes.Add(class.Run{
			Kind: class.KindOf(job.User, job.Name), Cores: protocol.CPU(job.Millicores),
			Result: &protocol.Result{
				Runtime: protocol.Duration(usage.Runtime), CPUTime: protocol.Duration(usage.CPUTime),
				PeakMemory: usage.PeakMemory, Activity: usage.Activity,
			},
			Class: usage.Class, Work: usage.Work, Crowding: usage.Crowding,
		})
	}
	if memory := o.Memory; memory != nil {
		request := sizing.Request{User: job.User, Name: job.Name, Tasks: memory.Tasks, Memory: memory.Requested}
		m.Peaks.Add(request, memory.Advised, memory.Peak, memory.Work)
	}
	if scale := o.Scale; scale != nil {
		m.Scaling.Add(job.User, job.Name, scale.Cores, scale.Work)
	}
	if o.SchemeChanged {
		m.Classes.ForgetSlowdowns()
	}
}

// ClassOf returns the class of a user's jobs of this name, before any scheme is applied, or 0 if none was measured.
func (m *Models) ClassOf(user protocol.UserName, name string) class.Class {
	if m.Classes.Empty() {
		return 0
	}
	return m.Classes.Of(class.KindOf(string(user), name))
}

// Encode returns a checkpoint of all models: JSON, compressed with gzip. Later releases must go on reading it.
func (m *Models) Encode() ([]byte, error) {
	var checkpoint bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&checkpoint, gzip.BestSpeed)
	if err == nil {
		err = errors.Join(json.NewEncoder(compressor).Encode(m), compressor.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("write a checkpoint of the predictors: %w", err)
	}
	return checkpoint.Bytes(), nil
}

// Decode reads what Encode wrote. A model that the checkpoint lacks is empty, and one that this release lacks is
// skipped. With an error all are empty.
func Decode(checkpoint []byte) (Models, error) {
	var text bytes.Buffer
	models := NewModels()
	stored := models // a copy, so that a null in the JSON leaves no nil in the result
	decompressor, err := gzip.NewReader(bytes.NewReader(checkpoint))
	if err == nil {
		_, err = text.ReadFrom(decompressor)
	}
	if err == nil {
		err = json.Unmarshal(text.Bytes(), &stored)
	}
	if err != nil {
		return NewModels(), fmt.Errorf("read a checkpoint of the predictors: %w", err)
	}
	return models, nil
}
