package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/simhost/replay"
)

// subject is the policy whose savings are told.
const subject = "hepor"

// rivals are in every comparison, since a careful administrator would get them without Hepor.
var rivals = map[work]string{
	batchJobs: "idle-timeout-efficient", measuredVMs: "threshold", mixedJobs: "ciao", serviceLoad: "reactive",
}

// Named returns the built-in policy of that name, among those for this kind of work.
func (s *Study) Named(name string) (replay.Policy, error) {
	policies := replay.ServicePolicies()
	at := slices.IndexFunc(policies, func(p replay.Policy) bool { return strings.EqualFold(p.Name, name) })
	switch {
	case s.inputs.work == serviceLoad && at < 0:
		return replay.Policy{}, fmt.Errorf("there is no policy %q for a load; choose from static, reactive, oracle, hepor",
			name)
	case s.inputs.work == serviceLoad:
		return policies[at], nil
	case at >= 0 && policies[at].Name != subject:
		return replay.Policy{}, fmt.Errorf("the policy %s scales a service; give its load with --load", policies[at].Name)
	}
	return replay.Named(name)
}

// Lineup returns the built-in policies of these names, with Hepor's own and its rival. No names mean all that make a
// difference to the work.
func (s *Study) Lineup(names []string) ([]replay.Policy, error) {
	all := replay.Policies()
	switch {
	case s.inputs.work == serviceLoad:
		all = replay.ServicePolicies()
	case len(names) == 0:
		all = replay.Comparison(s.options.Trace)
	}
	wanted := map[string]bool{subject: true, rivals[s.inputs.work]: true}
	for _, name := range names {
		policy, err := s.Named(name)
		if err != nil {
			return nil, err
		}
		wanted[policy.Name] = true
	}
	return slices.DeleteFunc(all, func(p replay.Policy) bool { return len(names) > 0 && !wanted[p.Name] }), nil
}
