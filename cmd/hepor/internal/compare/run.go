package compare

import (
	"context"
	"encoding/json"
	"io"
	"path/filepath"

	"github.com/heporcloud/hepor/cmd/hepor/internal/staged"
	"github.com/heporcloud/hepor/simhost/replay"
)

// Result is what summary.json holds.
type Result struct {
	*replay.Summary
	Inputs
	Cost float64 `json:"cost"`
}

// Progress is called periodically with how many of the jobs have ended.
type Progress func(ended, total int)

// Run replays one policy. If folder is set, the result's three files appear there once all are complete.
func (s *Setup) Run(ctx context.Context, policy replay.Policy, folder string, progress Progress) (*Result, error) {
	var files staged.Files
	defer files.Discard()
	out, err := stage(&files, folder)
	if err != nil {
		return nil, err
	}
	result, err := s.replay(ctx, policy, out, progress)
	if err != nil {
		return nil, err
	}
	return result, files.Commit()
}

// outputs are the files of one replay. They are all nil if it writes none.
type outputs struct {
	runs, power, summary io.Writer
}

func stage(files *staged.Files, folder string) (out outputs, err error) {
	if folder == "" {
		return out, nil
	}
	out.runs, err = files.Create(filepath.Join(folder, "runs.csv"))
	if err != nil {
		return out, err
	}
	out.power, err = files.Create(filepath.Join(folder, "power.csv"))
	if err != nil {
		return out, err
	}
	out.summary, err = files.Create(filepath.Join(folder, "summary.json"))
	return out, err
}

func (s *Setup) replay(ctx context.Context, policy replay.Policy, out outputs, progress Progress) (*Result, error) {
	options := s.options
	options.Policy, options.Runs, options.Power, options.Progress = policy, out.runs, out.power, progress
	summary, err := replay.Run(ctx, options)
	if err != nil {
		return nil, err
	}
	result := &Result{Summary: summary, Inputs: s.inputs, Cost: s.inputs.Cost(summary.EnergyKWh)}
	if summary.Bill != nil {
		result.Cost = summary.Bill.Fleet * s.inputs.PUE
	}
	if out.summary != nil {
		if err := writeJSON(out.summary, result); err != nil {
			return nil, err
		}
	}
	return result, ctx.Err()
}

func writeJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
