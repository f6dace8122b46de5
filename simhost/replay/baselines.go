package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

const hepor = "hepor"

// The baselines' constants.
const (
	// slurmSuspendTime is the idle time after which the idle-timeout baselines switch a host off.
	slurmSuspendTime = 600 * time.Second
	// lowLoad and highLoad are the thresholds of the baselines that migrate, as the HeporCloud paper sets them.
	lowLoad  = 0.2
	highLoad = 0.8
)

// Policies returns the built-in policies: the baselines, then Hepor's own. An entry here makes a policy available to
// "hepor sim --policy"; name it in Comparison too if it belongs in every comparison.
func Policies() []Policy {
	never := func(*Host, time.Time) time.Duration { return Forever }
	timeout := func(*Host, time.Time) time.Duration { return slurmSuspendTime }
	limit := func(migration protocol.Migration) func(*protocol.Settings) {
		return func(s *protocol.Settings) { s.Migration = migration }
	}
	noMigration := limit(protocol.MigrateNever)
	return []Policy{
		{Name: "always-on", Place: awakeFirst, Sleep: never, adjust: noMigration},
		{Name: "idle-timeout", Place: awakeFirst, Sleep: timeout, adjust: noMigration},
		{Name: "idle-timeout-efficient", Place: efficientFirst, Sleep: timeout, adjust: noMigration},
		{Name: "ciao", Place: awakeFirst, Migrate: ciao.migrate, adjust: limit(protocol.MigrateWithin)},
		{Name: perPlatform, bind: splitByPlatform, adjust: limit(protocol.MigrateWithin)},
		{Name: "threshold", Place: efficientFirst, Migrate: thresholdPolicy{under: highLoad, over: highLoad}.migrate},
		{Name: "no-migration", adjust: noMigration},
		{Name: "migrate-all", Migrate: thresholdPolicy{under: 1, over: 1}.migrate},
		{Name: "within", adjust: limit(protocol.MigrateWithin)},
		{Name: hepor},
	}
}

// Comparison returns the built-in policies that make a difference on a trace, with Hepor's own last.
func Comparison(jobs *trace.Trace) []Policy {
	names := []string{"always-on", "idle-timeout", "idle-timeout-efficient"}
	if measured(jobs) {
		names = append(names, "threshold", "no-migration")
	} else if slices.ContainsFunc(jobs.Jobs, func(j trace.Job) bool { return j.Profile != nil }) {
		names = append(names, "ciao", perPlatform, "no-migration", "migrate-all", "within")
	}
	return slices.DeleteFunc(Policies(), func(p Policy) bool { return p.Name != hepor && !slices.Contains(names, p.Name) })
}

const perPlatform = "per-platform"

var ciao = thresholdPolicy{under: lowLoad, over: 1, firstFit: true}

// splitByPlatform divides the hosts among the platforms in use, and runs CIAO on each share, as separate schedulers
// would. A job that its share could never hold may use any host.
func splitByPlatform(w *world, p *Policy) {
	owner := map[protocol.HostName]protocol.Platform{}
	for i, h := range w.hosts {
		owner[h.Name] = w.platforms[i%len(w.platforms)]
	}
	separate := ciao
	separate.allowed = func(platform protocol.Platform, h *Host) bool { return owner[h.Name] == platform }
	if p.Migrate == nil {
		p.Migrate = separate.migrate
	}
	if p.Place != nil {
		return
	}
	p.Place = func(job Job, hosts []*Host) []*Host {
		slots := 0
		for _, h := range w.hosts {
			if owner[h.Name] == job.Platform {
				slots += h.Facts.Capacity.Holds(job.Each)
			}
		}
		if slots >= job.Tasks || slots > 0 && !job.Gang {
			hosts = slices.DeleteFunc(hosts, func(h *Host) bool { return !separate.allowed(job.Platform, h) })
		}
		return awakeFirst(job, hosts)
	}
}

// Named returns the built-in policy of that name.
func Named(name string) (Policy, error) {
	var names []string
	for _, policy := range Policies() {
		if strings.EqualFold(policy.Name, name) {
			return policy, nil
		}
		names = append(names, policy.Name)
	}
	return Policy{}, fmt.Errorf("there is no policy %q; choose from %s", name, strings.Join(names, ", "))
}

// awakeFirst is first fit: hosts that are on, then those that are booting, then the rest.
func awakeFirst(_ Job, hosts []*Host) []*Host {
	slices.SortStableFunc(hosts, byReadiness)
	return hosts
}

// efficientFirst is what a careful administrator gets from Slurm's node weights.
func efficientFirst(_ Job, hosts []*Host) []*Host {
	slices.SortStableFunc(hosts, func(a, b *Host) int {
		return cmp.Or(byReadiness(a, b), cmp.Compare(wattsPerWork(&a.Facts, &a.Model), wattsPerWork(&b.Facts, &b.Model)))
	})
	return hosts
}

var readiness = []protocol.Power{protocol.PowerOn, protocol.PowerBooting, protocol.PowerOff, protocol.PowerStopping}

func byReadiness(a, b *Host) int {
	return slices.Index(readiness, a.Power) - slices.Index(readiness, b.Power)
}

// wattsPerWork is a host's draw at full load for each core and MHz.
func wattsPerWork(facts *protocol.HostFacts, model *protocol.PowerModel) float64 {
	return float64(model.Watts.Peak()) / (facts.Capacity.CPU.Cores() * float64(facts.MHz))
}
