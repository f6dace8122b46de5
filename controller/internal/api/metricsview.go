package api

import (
	"time"

	"github.com/heporcloud/hepor/controller/internal/accounting"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

var (
	clusterControllers = gauge("controllers", "Members of the cluster.")
	clusterActs        = gauge("acting", "Whether the mode is act rather than advise.")
	clusterFrozen      = gauge("frozen", "Whether automatic switching is frozen.")
	clusterHosts       = gauge("hosts", "Hosts by power state.", "power")
	clusterProblems    = gauge("troubled_hosts", "Hosts that are faulty, silent, or whose BMC does not answer.", "trouble")
	clusterCores       = gauge("cores", "Cores of all hosts, of those that are on, and reserved for tasks.", "of")
	clusterWatts       = gauge("power_watts", "Draw of the hosts whose draw is known.")
	clusterBudget      = gauge("budget_watts", "Watt budget of the whole cluster.")
	clusterEnergy      = counter("energy_joules", "Energy drawn by all hosts, by use.", "use")
	clusterMoves       = counter("migrations", "Migrations by outcome.", "outcome")

	// These can fall: a short sleep saves less than its boot costs, and a price may be negative.
	accountEnergy = gauge("account_joules", "Energy used, saved against always-on, and advised to save.", "account")
	accountCost   = gauge("account_cost", "Cost of that energy.", "account", "currency")
	accountCO2    = gauge("account_co2_grams", "CO2 of that energy.", "account")

	tariffRate = gauge("tariff_per_kwh", "The present price in the currency, and carbon intensity in grams.", "quantity")
	tariffEnd  = gauge("tariff_series_end_timestamp_seconds", "When a series ends and its forecast begins.", "quantity")

	jobsSubmitted = counter("jobs_submitted", "Jobs submitted.")
	jobsNow       = gauge("jobs", "Unfinished jobs by state.", "state")
	tasksNow      = gauge("tasks", "Unfinished tasks by state.", "state")
	maxWait       = gauge("longest_wait_seconds", "Longest wait of a job that is free to start and has not.")

	hostPower    = gauge("host_power_state", "1 for a host's present power state.", "host", "power")
	hostProblem  = gauge("host_trouble", "1 for each trouble that a host has.", "host", "trouble")
	hostWatts    = gauge("host_power_watts", "A host's draw, if it is known.", "host", "source")
	hostCores    = gauge("host_cores", "A host's cores.", "host")
	hostReserved = gauge("host_reserved_cores", "A host's cores that are reserved for tasks.", "host")
	hostHeat     = gauge("host_heat_ratio", "A host's thermal score, with 1 at a critical temperature.", "host")
	hostEnergy   = counter("host_energy_joules", "Energy that a host has drawn.", "host")
)

func (s *samples) cluster(view core.View, eachHost bool) {
	st := view.State()
	s.add(clusterControllers, float64(len(st.Cluster.Members)))
	s.flag(clusterActs, st.Settings.Mode == protocol.Act)
	s.flag(clusterFrozen, st.Freeze != nil)
	for _, budget := range st.Settings.Budgets {
		if budget.Group == "" {
			s.add(clusterBudget, float64(budget.Watts))
		}
	}
	moves := moveTotals(&st.Moves)
	s.add(clusterMoves, float64(moves.Done), "done")
	s.add(clusterMoves, float64(moves.Failed), "failed")
	s.hosts(view, eachHost)
	s.jobs(view)
	s.accounts(view)
}

var problems = []string{"faulty", "silent", "bmc"}

func (s *samples) hosts(view core.View, eachHost bool) {
	var (
		powers            = map[protocol.Power]int{}
		withProblem       = map[string]int{}
		all, on, reserved protocol.CPU
		total             protocol.Watts
	)
	for _, host := range view.State().Hosts {
		name, status := string(host.Name), view.Engine().HostStatus(host.Name)
		drawn, source, _ := accounting.Draw(host, status.Power, view)
		powers[status.Power]++
		all, reserved = all+host.Facts.Capacity.CPU, reserved+host.Reserved().CPU
		if host.Power == protocol.PowerOn {
			on += host.Facts.Capacity.CPU
		}
		silent := host.Power == protocol.PowerOn && view.Live(host.Name).Silent
		for i, has := range []bool{host.Fault != "", silent, status.BMCFailure != ""} {
			if has {
				withProblem[problems[i]]++
				s.add(hostProblem, 1, name, problems[i])
			}
		}
		if drawn != nil {
			total += *drawn
			if eachHost {
				s.add(hostWatts, float64(*drawn), name, string(source))
			}
		}
		if eachHost {
			s.add(hostPower, 1, name, string(status.Power))
			s.add(hostCores, float64(host.Facts.Capacity.CPU)/1000, name)
			s.add(hostReserved, float64(host.Reserved().CPU)/1000, name)
			s.add(hostHeat, float64(status.Heat), name)
			s.add(hostEnergy, float64(host.Energy.Total().Total.Joules()), name)
		}
	}
	for _, power := range []protocol.Power{
		protocol.PowerOn, protocol.PowerBooting, protocol.PowerStopping, protocol.PowerOff, protocol.PowerUnknown,
	} {
		s.add(clusterHosts, float64(powers[power]), string(power))
	}
	for _, problem := range problems {
		s.add(clusterProblems, float64(withProblem[problem]), problem)
	}
	s.add(clusterCores, float64(all)/1000, "all")
	s.add(clusterCores, float64(on)/1000, "on")
	s.add(clusterCores, float64(reserved)/1000, "reserved")
	s.add(clusterWatts, float64(total))
}

func (s *samples) jobs(view core.View) {
	st := view.State()
	var running, waitingTasks, liveTasks int
	var longest time.Duration
	for _, job := range st.Jobs {
		waitingTasks, liveTasks = waitingTasks+job.Waiting, liveTasks+job.Live
		if job.State == protocol.Running {
			running++
		} else if job.Started.IsZero() && job.Placeable() && !job.Booked() {
			due := time.UnixMilli(max(job.Submitted.UnixMilli, job.NotBefore))
			longest = max(longest, view.Now().Wall().Sub(due))
		}
	}
	s.add(jobsSubmitted, float64(st.JobIDsUsed()))
	s.add(jobsNow, float64(running), string(protocol.Running))
	s.add(jobsNow, float64(len(st.Jobs)-running), string(protocol.Pending))
	s.add(tasksNow, float64(liveTasks), string(protocol.Running))
	s.add(tasksNow, float64(waitingTasks), string(protocol.Pending))
	s.add(maxWait, longest.Seconds())
}

func (s *samples) accounts(view core.View) {
	st, savings := view.State(), accounting.Savings(view)
	// Counters hold only what is settled, which a new leader cannot see differently.
	settled := st.Removed.Account()
	for _, host := range st.Hosts {
		settled = accounting.SumEnergy(settled, host.Energy)
	}
	use := accounting.EnergyUse(settled)
	s.add(clusterEnergy, float64(use.Tasks), string(state.UseTasks))
	s.add(clusterEnergy, float64(use.Idle), string(state.UseIdle))
	s.add(clusterEnergy, float64(use.Off), string(state.UseOff))
	s.add(clusterEnergy, float64(use.Switching), string(state.UseSwitching))
	for account, amounts := range map[string]protocol.Amounts{
		"used": savings.Used, "saved": savings.Saved, "advised": savings.Advised,
	} {
		s.add(accountEnergy, float64(amounts.Energy), account)
		if amounts.Cost != nil {
			s.add(accountCost, float64(*amounts.Cost), account, savings.Currency)
		}
		if amounts.CO2 != nil {
			s.add(accountCO2, float64(*amounts.CO2), account)
		}
	}
	for _, quantity := range []protocol.Quantity{protocol.Price, protocol.Carbon} {
		signal, now := st.Tariff.Of(quantity), view.Now().Wall()
		if signal.IsSet() {
			s.add(tariffRate, signal.Mean(now, now).Float(), string(quantity))
		}
		if _, end := signal.Extent(); !end.IsZero() {
			s.add(tariffEnd, float64(end.Unix()), string(quantity))
		}
	}
}
