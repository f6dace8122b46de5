package api

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeSizing() {
	route(s, "GET /v1/advice", protocol.RoleViewer, "listing who asks for too much or too little", s.sizeAdvice)
}

func (s *Server) sizeAdvice(c call, _ *struct{}) (*body[[]protocol.SizeAdvice], error) {
	all := []protocol.SizeAdvice{}
	err := s.core.Read(c, func(view core.View) {
		for _, kind := range view.State().Sizes.Kinds {
			if advice := kind.Advice(); advice.Verdict != "" {
				all = append(all, advice)
			}
		}
	})
	slices.SortFunc(all, func(a, b protocol.SizeAdvice) int {
		return cmp.Or(cmp.Compare(b.AtStake, a.AtStake), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Name, b.Name))
	})
	return answer(all, err)
}

// showSizing returns nil for a job of which nothing was expected.
func showSizing(job *state.Job) *protocol.Sizing {
	size := job.Size
	if size == nil {
		return nil
	}
	shown := &protocol.Sizing{
		Asked: job.Spec.Footprint(), Estimate: job.Estimate(0), Shrunk: size.Full == "", Why: size.Full, Runs: size.Runs,
		UsualCores: size.Limits.Rate, UsualRuntime: protocol.Duration(size.Limits.Duration),
		Expected: []int{}, Stragglers: []int{}, LongTails: []int{},
	}
	for i, task := range job.Tasks {
		if _, expected := slices.BinarySearch(size.Stragglers, state.Slot(i, len(job.Tasks))); expected {
			shown.Expected = append(shown.Expected, i)
		}
		if task.Attempt != nil && task.Attempt.Fit.Has(state.Straggler) {
			shown.Stragglers = append(shown.Stragglers, i)
		}
		if task.Attempt != nil && task.Attempt.Fit.Has(state.LongTail) {
			shown.LongTails = append(shown.LongTails, i)
		}
	}
	return shown
}

func taskSizes(job *state.Job) protocol.TaskSizes {
	sizes := protocol.TaskSizes{Asked: job.Spec.Each()}
	raise := func(most *protocol.Resources, by protocol.Resources) {
		most.CPU, most.Memory = max(most.CPU, by.CPU), max(most.Memory, by.Memory)
	}
	for _, attempt := range job.Attempts() {
		raise(&sizes.Reserved, attempt.Reserved)
		sizes.Reserved.GPUs, sizes.Reserved.FPGAs = attempt.Reserved.GPUs, attempt.Reserved.FPGAs
		raise(&sizes.Used, attempt.Used())
	}
	return sizes
}
