package agent

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/probe"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// eagerProbe is the pause between the first probes and readings of a replica that is starting.
	eagerProbe = 50 * time.Millisecond
	// slowestScrape is the longest pause between two readings of a metric.
	slowestScrape = 5 * time.Second
)

// replica is a runner's part in a service.
type replica struct {
	// address is set before the attempt is followed. It is not valid in a batch job.
	address netip.AddrPort
	// source and meter belong to the loop. source is nil until the job is known.
	source *protocol.LoadSource
	meter  probe.Meter
}

// givePort returns the job as this attempt runs it: if it is a replica, with a port of its own.
func (a *agent) givePort(r *runner, spec protocol.JobSpec) (protocol.JobSpec, error) {
	if spec.Service == nil {
		return spec, nil
	}
	port, err := probe.FreePort()
	if err != nil {
		return spec, err
	}
	// The replica is reached at outer, and listens at inner.
	outer := netip.AddrPortFrom(*a.bus.local.Load(), port)
	forwarded := cmp.Or(r.Platform, protocol.Process) != protocol.Process
	if forwarded || a.config.PortAddress != "" {
		outer = netip.AddrPortFrom(a.portAddress(), port)
	}
	inner := outer
	if forwarded {
		inner = netip.AddrPortFrom(netip.IPv4Unspecified(), cmp.Or(spec.Service.Port, port))
		spec.Ports = []protocol.Port{{Host: port, Task: inner.Port()}}
	}
	if outer.Addr().IsUnspecified() {
		outer = netip.AddrPortFrom(*a.bus.local.Load(), port)
	}
	r.replica.address, spec.Env = outer, withAddress(spec.Env, inner)
	return spec, nil
}

func withAddress(env map[string]string, address netip.AddrPort) map[string]string {
	all := map[string]string{}
	maps.Copy(all, env)
	port := strconv.Itoa(int(address.Port()))
	all["PORT"], all["HEPOR_PORT"], all["HEPOR_ADDRESS"] = port, port, address.Addr().String()
	return all
}

// watchReplica probes a replica and reads its load, until it is told to end or the returned function is called.
func (a *agent) watchReplica(ctx context.Context, r *runner) (stop func()) {
	address := r.replica.address
	if !address.IsValid() {
		return func() {}
	}
	a.post(ctx, func() { a.core.Serves(r.ID, address.String()) })
	ctx, cancel := context.WithCancel(r.preparing)
	var watching sync.WaitGroup
	watching.Go(func() {
		job, failure := a.job(ctx, r.Assignment)
		for ; failure != nil; job, failure = a.job(ctx, r.Assignment) {
			if pause(ctx, slowestScrape); ctx.Err() != nil {
				return
			}
		}
		service, target := job.spec.Service, a.target(r, job)
		a.post(ctx, func() { r.replica.source = &service.Load })
		if service.Load.Metric != "" {
			watching.Go(func() { a.keepScraping(ctx, r, target, service) })
		}
		if service.Health.Kind != protocol.HealthNone {
			a.keepProbing(ctx, r, target, service.Health)
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (a *agent) target(r *runner, job *job) probe.Target {
	attempt, _ := r.current()
	env := map[string]string{"PATH": platform.DefaultPath, "HOME": job.account.Home, "USER": job.account.Name}
	maps.Copy(env, withAddress(job.spec.Env, r.replica.address))
	env["HEPOR_JOB_ID"], env["HEPOR_TASK"], env["HEPOR_HOST"] = r.Job.String(), strconv.Itoa(r.Task), string(a.bus.host)
	return probe.Target{
		Address: r.replica.address, Account: job.account, Group: attempt.Group(), Dir: cmp.Or(job.spec.Workdir, "/"),
		Env: platform.Environ(env),
	}
}

func (a *agent) keepProbing(ctx context.Context, r *runner, target probe.Target, check protocol.HealthCheck) {
	attempt, _ := r.current()
	if check.Kind == protocol.HealthCommand {
		target.Sweep() // an earlier life of the agent may have ended in a probe
		// Until the replica runs, its cgroup may lack its limits.
		for attempt.Status().PID == 0 && ctx.Err() == nil {
			pause(ctx, eagerProbe)
		}
	}
	for rest := eagerProbe; attempt.Status().Result == nil; rest = min(rest+rest/2, check.Interval.Std()) {
		failure := ""
		if err := target.Check(ctx, check); ctx.Err() != nil {
			return
		} else if err != nil {
			failure = err.Error()
		} else {
			rest = check.Interval.Std()
		}
		a.post(ctx, func() { a.core.Probed(r.ID, failure, check.Failures) })
		pause(ctx, rest)
	}
}

func (a *agent) keepScraping(ctx context.Context, r *runner, target probe.Target, service *protocol.ServiceSpec) {
	usual := min(service.Health.Interval.Std(), slowestScrape)
	for rest := eagerProbe; ctx.Err() == nil; rest = min(rest+rest/2, usual) {
		sample, err := target.Scrape(ctx, service.Load)
		at := procfs.Uptime()
		a.post(ctx, func() { r.replica.meter.Add(sample, err, at) })
		if err == nil {
			rest = usual
		}
		pause(ctx, rest)
	}
}

// addLoad completes a sample of the attempt. It runs on the loop.
func (r *replica) addLoad(stats *protocol.AttemptStats) {
	switch {
	case r.source == nil:
	case r.source.Metric == "":
		stats.Load = new(stats.CPU.Cores())
	default:
		stats.Load, stats.Unread = r.meter.Take()
	}
}
