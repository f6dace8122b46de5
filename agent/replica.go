package agent

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/probe"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// firstProbeDelay is the pause between the first probes and readings of a replica that is starting.
	firstProbeDelay = 50 * time.Millisecond
	// maxScrapeInterval is the longest pause between two readings of a metric.
	maxScrapeInterval = 5 * time.Second
)

// replica is the state of an attempt that is a service's replica.
type replica struct {
	// address is set before the attempt is followed. It is not valid in a batch job.
	address netip.AddrPort
	// source and meter belong to the loop. source is nil until the job is known.
	source *protocol.LoadSource
	meter  probe.Meter
}

// replicaProber runs the health checks of services' replicas and reads their load. It works in the background, and
// posts its results to the loop.
type replicaProber struct {
	core     *core.Core
	loop     *eventLoop
	jobs     *jobFetcher
	hostName protocol.HostName
}

// watch probes a replica and reads its load, until it is told to end or the returned function is called.
func (p *replicaProber) watch(ctx context.Context, r *runner) (stop func()) {
	address := r.replica.address
	if !address.IsValid() {
		return func() {}
	}
	p.loop.post(ctx, func() { p.core.SetReplicaAddress(r.ID, address.String()) })
	ctx, cancel := context.WithCancel(r.preparing)
	var watching sync.WaitGroup
	watching.Go(func() {
		job, failure := p.jobs.job(ctx, r.Assignment)
		for ; failure != nil; job, failure = p.jobs.job(ctx, r.Assignment) {
			if !backoff.Sleep(ctx, maxScrapeInterval) {
				return
			}
		}
		service, target := job.spec.Service, p.target(r, job)
		p.loop.post(ctx, func() { r.replica.source = &service.Load })
		if service.Load.Metric != "" {
			watching.Go(func() { p.keepScraping(ctx, r, target, service) })
		}
		if service.Health.Kind != protocol.HealthNone {
			p.keepProbing(ctx, r, target, service.Health)
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (p *replicaProber) target(r *runner, job *job) probe.Target {
	attempt, _ := r.current()
	env := map[string]string{"PATH": platform.DefaultPath, "HOME": job.account.Home, "USER": job.account.Name}
	maps.Copy(env, withAddress(job.spec.Env, r.replica.address))
	env["HEPOR_JOB_ID"], env["HEPOR_TASK"], env["HEPOR_HOST"] = r.Job.String(), strconv.Itoa(r.Task), string(p.hostName)
	return probe.Target{
		Address: r.replica.address, Account: job.account, Group: attempt.Group(), Dir: cmp.Or(job.spec.Workdir, "/"),
		Env: platform.Environ(env),
	}
}

func (p *replicaProber) keepProbing(ctx context.Context, r *runner, target probe.Target, check protocol.HealthCheck) {
	attempt, _ := r.current()
	if check.Kind == protocol.HealthCommand {
		target.KillLeftovers() // an earlier run of the agent may have ended during a probe
		// Until the replica runs, its cgroup may lack its limits.
		for attempt.Status().PID == 0 && ctx.Err() == nil {
			backoff.Sleep(ctx, firstProbeDelay)
		}
	}
	policy := backoff.Policy{First: firstProbeDelay, Max: check.Interval.Std(), Slow: true}
	for delay := firstProbeDelay; attempt.Status().Result == nil; delay = policy.After(delay) {
		failure := ""
		if err := target.Check(ctx, check); ctx.Err() != nil {
			return
		} else if err != nil {
			failure = err.Error()
		} else {
			delay = policy.Max
		}
		p.loop.post(ctx, func() { p.core.Probed(r.ID, failure, check.Failures) })
		backoff.Sleep(ctx, delay)
	}
}

func (p *replicaProber) keepScraping(ctx context.Context, r *runner, target probe.Target,
	service *protocol.ServiceSpec,
) {
	interval := min(service.Health.Interval.Std(), maxScrapeInterval)
	policy := backoff.Policy{First: firstProbeDelay, Max: interval, Slow: true}
	for delay := firstProbeDelay; ctx.Err() == nil; delay = policy.After(delay) {
		sample, err := target.Scrape(ctx, service.Load)
		at := procfs.Uptime()
		p.loop.post(ctx, func() { r.replica.meter.Add(sample, err, at) })
		if err == nil {
			delay = policy.Max
		}
		backoff.Sleep(ctx, delay)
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
