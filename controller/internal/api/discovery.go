package api

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

type discoverInput struct {
	JobPath
	After string `query:"after" doc:"With wait_s: the version of the answer before."`
	LongPoll
}

func (h *serviceHandler) discover(c call, in *discoverInput) (*body[protocol.Discovery], error) {
	var found protocol.Discovery
	err := await(c, h.core, in.timeout(), func() (bool, error) {
		found = protocol.Discovery{}
		err := h.core.Peek(c, func(st *state.State) {
			if job := st.Jobs[in.id()]; job != nil && job.Service != nil {
				found = discoveryOf(st, job)
			}
		})
		if err == nil && found.ID == 0 {
			err = h.jobs.peek(c, in.id(), func(job *state.Job) {
				if job.Service != nil {
					found = discoveryOf(nil, job)
				}
			})
		}
		if err == nil && found.ID == 0 {
			err = notAService(in.id())
		}
		return found.Version != in.After, err
	})
	return answer(found, err)
}

// discoveryOf needs no state for a service that has ended.
func discoveryOf(st *state.State, job *state.Job) protocol.Discovery {
	found := protocol.Discovery{ID: job.ID, Name: job.Spec.Name, Ended: job.Cancelled, Backends: []protocol.Backend{}}
	var hosts []*state.Host
	for task := range job.Tasks {
		if address := addressOf(&job.Service.Replicas[task]); job.Serving(task) && address.IsValid() {
			host := st.Host(job.Tasks[task].Attempt.Host)
			found.Backends = append(found.Backends, protocol.Backend{Task: task, Host: host.Name, Address: address})
			hosts = append(hosts, host)
		}
	}
	for i, weight := range weights(job, hosts) {
		found.Backends[i].Weight = weight
	}
	digest := sha256.Sum256(fmt.Append(nil, found))
	found.Version = fmt.Sprintf("%x", digest[:8])
	return found
}

// weights shares requests among replicas on these hosts: by capacity if that is declared or learnt for all, and else
// by cores and clock.
func weights(job *state.Job, hosts []*state.Host) []int {
	capacityOf := func(host *state.Host) float64 {
		capacity := job.Spec.Service.Capacity[host.Facts.Model]
		if demand := job.Demand; capacity == 0 && demand != nil && demand.Source == job.LoadUnit() {
			capacity = float64(demand.Capacity[host.Facts.Model]) / 1000
		}
		return capacity
	}
	if slices.ContainsFunc(hosts, func(host *state.Host) bool { return capacityOf(host) == 0 }) {
		capacityOf = func(host *state.Host) float64 {
			if job.Spec.Exclusive {
				return float64(host.Clock()) * host.Facts.Capacity.CPU.Cores()
			}
			return float64(host.Clock())
		}
	}
	highest := 0.0
	for _, host := range hosts {
		highest = max(highest, capacityOf(host))
	}
	shares := make([]int, len(hosts))
	for i, host := range hosts {
		shares[i] = max(int(math.Round(100*(capacityOf(host)/highest))), 1)
	}
	return shares
}

// targetGroup is an element of Prometheus's HTTP service discovery.
type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

type scrapeTargetsInput struct {
	Name string            `query:"name" doc:"Only services of this name."`
	User protocol.UserName `query:"user" doc:"Only this user's services."`
}

func (h *serviceHandler) scrapeTargets(c call, in *scrapeTargetsInput) (*body[[]targetGroup], error) {
	groups := []targetGroup{}
	err := h.core.Peek(c, func(st *state.State) {
		for _, job := range servicesOf(st) {
			if cmp.Or(in.Name, job.Spec.Name) != job.Spec.Name || cmp.Or(in.User, job.Owner) != job.Owner {
				continue
			}
			for _, backend := range discoveryOf(st, job).Backends {
				groups = append(groups, scrapeTarget(job, backend))
			}
		}
	})
	return answer(groups, err)
}

func scrapeTarget(job *state.Job, backend protocol.Backend) targetGroup {
	labels := map[string]string{
		"service": job.Spec.Name, "host": string(backend.Host),
		"__meta_hepor_job_id": job.ID.String(), "__meta_hepor_owner": string(job.Owner),
		"__meta_hepor_replica":  strconv.Itoa(backend.Task),
		"__meta_hepor_revision": strconv.Itoa(job.Service.Replicas[backend.Task].Revision),
	}
	if path := job.Tasks[backend.Task].Attempt.Submission().Spec.Service.Load.Path; path != "" {
		labels["__metrics_path__"] = path
	}
	return targetGroup{Targets: []string{backend.Address.String()}, Labels: labels}
}
