package replay

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// pipelines is a synthetic workload made for classes: each hour, arrays of one-core tasks that lean on the memory
// system, the disks, the network and nothing are submitted together, with up to so many tasks each.
func pipelines(hours, maxTasks int) *trace.Trace {
	steps := func(cpu protocol.CPU) []trace.Step { return []trace.Step{{CPU: cpu, Memory: 256 * protocol.MiB}} }
	usages := []trace.Usage{
		{Steps: steps(1000), CPI: 3, MPI: 0.04}, {Steps: steps(500), CPI: 1, MPI: 0.001, Disk: diskRate / 4},
		{Steps: steps(500), CPI: 1, MPI: 0.001, Network: gigabit / 4}, {Steps: steps(1000), CPI: 0.5, MPI: 0.0005},
	}
	log, random := &trace.Trace{}, rand.New(rand.NewPCG(1, 1))
	for hour := range hours {
		for kind, usage := range usages {
			job := using(fmt.Sprint(hour, ".", kind), hour*3600, 1100+random.IntN(200), usage)
			job.Name, job.Tasks = fmt.Sprint(kind), 1+random.IntN(maxTasks)
			job.Each = protocol.Resources{CPU: protocol.Core, Memory: 512 * protocol.MiB}
			log.Jobs = append(log.Jobs, job)
		}
	}
	return log
}

func under(scheme protocol.ClassScheme, options Options) Options {
	options.Settings = new(DefaultSettings(options.Fleet, options.Trace))
	options.Settings.Classes = scheme
	return options
}

func TestClassesSaveEnergyAndTimeWhereLikeTasksContend(t *testing.T) {
	options := Options{Fleet: fleetOf("name: h, count: 6, cores: 8"), Trace: pipelines(24, 12)}
	none, with := must(Run(t.Context(), under("none", options))), must(Run(t.Context(), under("16-8", options)))
	if with.EnergyKWh > 0.97*none.EnergyKWh || with.MeanTurnaround > none.MeanTurnaround*97/100 {
		t.Errorf("%.2f kWh and %v with classes, %.2f kWh and %v without",
			with.EnergyKWh, with.MeanTurnaround, none.EnergyKWh, none.MeanTurnaround)
	}
}

// The jobs come one at a time, so no batch forms, and only the learnt slowdown can keep two readers apart.
func TestALearntSlowdownKeepsLikeTasksApart(t *testing.T) {
	log := &trace.Trace{}
	for round := range 40 {
		for i := range 1 + round%2 {
			job := using(fmt.Sprint(round, ".", i), round*7200+i, 1000,
				trace.Usage{Steps: []trace.Step{{CPU: 500}}, Disk: diskRate * 6 / 10})
			job.Name = "reader"
			log.Jobs = append(log.Jobs, job)
		}
	}
	last := func(scheme protocol.ClassScheme) time.Duration {
		options := under(scheme, Options{Fleet: fleetOf("name: h, count: 2, bmc: none"), Trace: log})
		return must(Run(t.Context(), options)).Duration.Std().Round(10*time.Second) - 39*2*time.Hour
	}
	if none, with := last("none"), last("ci-di"); none != 1360*time.Second || with != 1000*time.Second {
		t.Errorf("the last pair took %v without classes and %v with", none, with)
	}
}

func TestWorkWithoutUsageIsPlacedAlikeUnderEveryScheme(t *testing.T) {
	options := workday(Policy{})
	none := play(t, under("none", options))
	for _, scheme := range []protocol.ClassScheme{"ci-di", "16-8"} {
		if with := play(t, under(scheme, options)); with.runsText != none.runsText || with.powerText != none.powerText {
			t.Errorf("%s changed a decision", scheme)
		}
	}
}
