package srun

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/heporcloud/hepor/internal/slurm"
)

// demand is what a step needs of its job.
type demand struct {
	ranks, rankCores, hostRanks int
	// hosts is how many hosts to use. offered lists the job's hosts that may be used, and needed those that must be.
	hosts              int
	offered, needed    []int
	hostGPUs, rankGPUs int
	// overcommit lets a host take any number of ranks.
	overcommit bool
}

// newDemand fills in what srun's options leave open from the job's variables, and refuses what cannot fit.
func newDemand(asked *slurm.Request, job *slurm.Job, env map[string]string) (demand, error) {
	inherited := func(name string) int {
		number, _ := strconv.Atoi(env["SLURM_"+name])
		return max(number, 0)
	}
	d := demand{
		rankCores: cmp.Or(asked.RankCores, inherited("CPUS_PER_TASK"), 1), hostRanks: asked.HostRanks,
		hostGPUs: asked.HostGPUs, rankGPUs: asked.RankGPUs, overcommit: asked.Overcommit || inherited("OVERCOMMIT") > 0,
	}
	if asked.HostGPUs+asked.TotalGPUs == 0 {
		d.rankGPUs = cmp.Or(d.rankGPUs, inherited("GPUS_PER_TASK"))
	}
	if err := d.offer(asked, job); err != nil {
		return d, err
	}
	d.hosts = min(cmp.Or(asked.MaxHosts, len(d.offered)), len(d.offered))
	d.ranks = cmp.Or(asked.Ranks, asked.HostRanks*d.hosts, inherited("NTASKS_PER_NODE")*asked.Hosts,
		inherited("NTASKS"), d.hosts)
	d.hosts = min(d.hosts, d.ranks)
	if len(d.needed) > d.hosts {
		d.offered, d.needed = d.needed, nil
	}
	d.hostGPUs = cmp.Or(d.hostGPUs, (asked.TotalGPUs+d.hosts-1)/d.hosts)
	if max(d.hostGPUs, d.rankGPUs) > job.GPUs {
		return d, fmt.Errorf("the job has only %d GPUs on each host", job.GPUs)
	}
	// The job's cores for each task are a preference: Slurm 22.05 does not hand them down at all.
	if d.distribute(whole(job)) == nil && asked.RankCores == 0 {
		d.rankCores = 1
	}
	if d.distribute(whole(job)) == nil {
		return d, fmt.Errorf("%d tasks of %d CPUs do not fit in %d of the job's hosts; ask for fewer, or add --overcommit",
			d.ranks, d.rankCores, d.hosts)
	}
	return d, nil
}

func (d *demand) offer(asked *slurm.Request, job *slurm.Job) error {
	first, err := strconv.Atoi(cmp.Or(asked.Given["relative"], "0"))
	if err != nil {
		return errors.New("--relative: write the place of a host in the job, from 0")
	}
	for i, host := range job.Hosts {
		if i >= first && !slices.Contains(asked.Excluded, host.Name) {
			d.offered = append(d.offered, i)
		}
	}
	for _, name := range asked.Named {
		at := slices.IndexFunc(job.Hosts, func(h slurm.Host) bool { return h.Name == name })
		if !slices.Contains(d.offered, at) {
			return fmt.Errorf("--nodelist: %.60s is not among the hosts of job %d that the step may use", name, job.ID)
		} else if !slices.Contains(d.needed, at) {
			d.needed = append(d.needed, at)
		}
	}
	if len(d.offered) < max(asked.Hosts, 1) {
		return fmt.Errorf("the step needs %d hosts, and has %d of job %d", max(asked.Hosts, 1), len(d.offered), job.ID)
	}
	return nil
}

// resources is what is free on one host.
type resources struct{ cores, gpus int }

func whole(job *slurm.Job) []resources {
	available := make([]resources, len(job.Hosts))
	for i, host := range job.Hosts {
		available[i] = resources{cores: host.Cores, gpus: job.GPUs}
	}
	return available
}

// holds returns how many of the step's ranks fit in r.
func (d *demand) holds(r resources) int {
	count := r.cores / d.rankCores
	if d.overcommit {
		count = d.ranks
	}
	if d.rankGPUs > 0 {
		count = min(count, r.gpus/d.rankGPUs)
	}
	if r.gpus < d.hostGPUs {
		return 0
	}
	return min(count, cmp.Or(d.hostRanks, count))
}

// distribute returns the number of ranks on each of the job's hosts, as even as may be, or nil if they do not fit.
func (d *demand) distribute(available []resources) []int {
	chosen := slices.DeleteFunc(slices.Clone(d.offered), func(i int) bool { return slices.Contains(d.needed, i) })
	slices.SortStableFunc(chosen, func(a, b int) int { return d.holds(available[b]) - d.holds(available[a]) })
	chosen = slices.Concat(d.needed, chosen)[:d.hosts]
	slices.Sort(chosen)
	if slices.ContainsFunc(chosen, func(i int) bool { return d.holds(available[i]) == 0 }) {
		return nil
	}
	counts := make([]int, len(available))
	for left := d.ranks; left > 0; {
		chosen = slices.DeleteFunc(chosen, func(i int) bool { return counts[i] == d.holds(available[i]) })
		if len(chosen) == 0 {
			return nil
		}
		for _, host := range chosen[:min(left, len(chosen))] {
			counts[host]++
			left--
		}
	}
	return counts
}

// placement is where one rank runs.
type placement struct {
	// host counts among the job's hosts, and local among the step's ranks there.
	host, local int
	gpus        []int
}

func (d *demand) gpusFor(ranks int) int { return max(ranks*d.rankGPUs, min(ranks, 1)*d.hostGPUs) }

// placeAlone places a step as if no other were running.
func (d *demand) placeAlone(job *slurm.Job, cyclic bool) []placement {
	counts := d.distribute(whole(job))
	gpus := make([][]int, len(counts))
	for i, count := range counts {
		for place := range d.gpusFor(count) {
			gpus[i] = append(gpus[i], place)
		}
	}
	return d.placements(counts, gpus, cyclic)
}

// placements numbers the ranks host by host, or if cyclic, one on each host in turn. It shares out each host's gpus.
func (d *demand) placements(counts []int, gpus [][]int, cyclic bool) (placements []placement) {
	for host, count := range counts {
		for local := range count {
			own := gpus[host]
			if d.rankGPUs > 0 {
				own = own[local*d.rankGPUs : (local+1)*d.rankGPUs]
			}
			placements = append(placements, placement{host: host, local: local, gpus: own})
		}
	}
	if cyclic {
		slices.SortStableFunc(placements, func(a, b placement) int { return a.local - b.local })
	}
	return placements
}
