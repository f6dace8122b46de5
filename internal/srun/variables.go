package srun

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/heporcloud/hepor/internal/slurm"
)

// Environment returns this process's, without what cannot be sent as text.
func Environment() map[string]string {
	env := map[string]string{}
	for _, setting := range os.Environ() {
		if name, value, _ := strings.Cut(setting, "="); name != "" && utf8.ValidString(setting) {
			env[name] = value
		}
	}
	return env
}

// variables returns a function that gives one rank's environment.
func (s *Step) variables(placements []placement) func(rank int) map[string]string {
	shared := slurm.Export(s.asked.Given["export"], s.Env)
	if s.Shell {
		return func(int) map[string]string { return shared }
	}
	numbers := map[int][]string{}
	for rank, place := range placements {
		numbers[place.host] = append(numbers[place.host], strconv.Itoa(rank))
	}
	hosts := slices.Sorted(maps.Keys(numbers))
	var names []string
	var counts []int
	for _, host := range hosts {
		names, counts = append(names, s.job.Hosts[host].Name), append(counts, len(numbers[host]))
	}
	set := func(env map[string]string, value string, names ...string) {
		for _, name := range names {
			env["SLURM_"+name] = value
		}
	}
	set(shared, strconv.Itoa(s.number), "STEP_ID", "STEPID")
	set(shared, slurm.CompressHosts(names), "STEP_NODELIST")
	set(shared, strconv.Itoa(len(hosts)), "STEP_NUM_NODES")
	set(shared, strconv.Itoa(len(placements)), "STEP_NUM_TASKS")
	set(shared, slurm.Repeats(counts), "STEP_TASKS_PER_NODE")
	if !s.asked.Has("preserve-env") {
		set(shared, strconv.Itoa(len(hosts)), "NNODES")
		set(shared, strconv.Itoa(len(placements)), "NTASKS", "NPROCS")
		set(shared, slurm.Repeats(counts), "TASKS_PER_NODE")
	}
	if s.asked.RankCores > 0 {
		set(shared, strconv.Itoa(s.asked.RankCores), "CPUS_PER_TASK")
	}
	return func(rank int) map[string]string {
		env, place := maps.Clone(shared), placements[rank]
		set(env, strconv.Itoa(rank), "PROCID")
		set(env, strconv.Itoa(place.local), "LOCALID")
		set(env, strconv.Itoa(slices.Index(hosts, place.host)), "NODEID")
		set(env, strings.Join(numbers[place.host], ","), "GTIDS")
		set(env, strconv.Itoa(s.job.Hosts[place.host].Cores), "CPUS_ON_NODE")
		env["SLURMD_NODENAME"] = s.job.Hosts[place.host].Name
		return env
	}
}
