package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/simhost/replay"
)

// ownPolicy is the policy whose savings are reported.
const ownPolicy = "hepor"

// baselines are the policies that every comparison of a workload includes, since a careful administrator could have
// them without Hepor.
var baselines = map[workload]string{
	batchJobs: "idle-timeout-efficient", measuredVMs: "threshold", mixedJobs: "ciao", serviceLoad: "reactive",
}

// Named returns the built-in policy of that name, among those for this kind of work.
func (s *Setup) Named(name string) (replay.Policy, error) {
	policies := replay.ServicePolicies()
	at := slices.IndexFunc(policies, func(p replay.Policy) bool { return strings.EqualFold(p.Name, name) })
	switch {
	case s.inputs.workload == serviceLoad && at < 0:
		return replay.Policy{}, fmt.Errorf("there is no policy %q for a load; choose from static, reactive, oracle, hepor",
			name)
	case s.inputs.workload == serviceLoad:
		return policies[at], nil
	case at >= 0 && policies[at].Name != ownPolicy:
		return replay.Policy{}, fmt.Errorf("the policy %s scales a service; give its load with --load", policies[at].Name)
	}
	return replay.Named(name)
}

// Policies returns the built-in policies of these names, with Hepor's own and the baseline. With no names it returns
// all that make a difference to the workload.
func (s *Setup) Policies(names []string) ([]replay.Policy, error) {
	all := replay.Policies()
	switch {
	case s.inputs.workload == serviceLoad:
		all = replay.ServicePolicies()
	case len(names) == 0:
		all = replay.Comparison(s.options.Trace)
	}
	wanted := map[string]bool{ownPolicy: true, baselines[s.inputs.workload]: true}
	for _, name := range names {
		policy, err := s.Named(name)
		if err != nil {
			return nil, err
		}
		wanted[policy.Name] = true
	}
	return slices.DeleteFunc(all, func(p replay.Policy) bool { return len(names) > 0 && !wanted[p.Name] }), nil
}
