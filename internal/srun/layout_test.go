package srun

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/internal/slurm"
)

func jobOf(gpus int, cores ...int) *slurm.Job {
	job := &slurm.Job{ID: 1, GPUs: gpus}
	for i, count := range cores {
		job.Hosts = append(job.Hosts, slurm.Host{Name: string(rune('a' + i)), Cores: count})
	}
	return job
}

func demandOf(line string, job *slurm.Job, env map[string]string) (demand, error) {
	options, _, err := slurm.Srun.Parser().Parse(strings.Fields(line))
	if err != nil {
		return demand{}, err
	}
	asked, err := slurm.NewRequest(options, time.Time{})
	if err != nil {
		return demand{}, err
	}
	return newDemand(asked, job, env)
}

func TestWhereRanksRun(t *testing.T) {
	job, env := jobOf(1, 4, 2), map[string]string{"SLURM_NTASKS": "3", "SLURM_CPUS_PER_TASK": "2"}
	for line, want := range map[string]string{
		"": "aab", "-N1": "aaa", "-n1": "a", "-n2": "ab", "-w b": "aab", "-n1 -w b": "b", "-n4 -c1": "aabb",
		"-m cyclic": "aba", "--ntasks-per-node=1": "ab", "-n2 -x a -c1": "bb", "-n1 -r1": "b", "-n7 -O": "aaaabbb",
		"-n5 -c2": "5 tasks of 2 CPUs do not fit", "-N3": "the step needs 3 hosts", "-w c": "--nodelist: c is not",
		"--gres=gpu:2": "the job has only 1 GPUs", "--gpus-per-task=1": "3 tasks of 1 CPUs do not fit",
	} {
		d, err := demandOf(line, job, env)
		got := ""
		if err == nil {
			for _, place := range d.placeAlone(job, strings.Contains(line, "cyclic")) {
				got += job.Hosts[place.host].Name
			}
		}
		if got != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("srun %s gives %q, %v; want %s", line, got, err, want)
		}
	}
}

func TestStepsAtOnceNeverShareACoreOrGPU(t *testing.T) {
	dir := t.TempDir()
	if _, err := PrepareFolder(dir, slurm.Job{}); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		job := jobOf(rapid.IntRange(0, 3).Draw(t, "gpus"), rapid.SliceOfN(rapid.IntRange(1, 6), 1, 3).Draw(t, "cores")...)
		cores, gpus := make([]int, len(job.Hosts)), []string{}
		for range 6 {
			line := rapid.StringMatching(`-n[1-5] -c[1-2]( -N[1-2])?( --gpus-per-task=1)?`).Draw(t, "srun")
			d, err := demandOf(line, job, nil)
			if err != nil {
				continue
			}
			held, err := openSlots(dir)
			if err != nil {
				t.Fatal(err)
			}
			defer held.file.Close()
			_, placements, err := held.take(job, &d, false, false)
			if idle := slices.Max(cores) == 0; err != nil || len(placements) != d.ranks && (idle || placements != nil) {
				t.Fatalf("got %v, %v", placements, err)
			}
			for _, place := range placements {
				cores[place.host] += d.rankCores
				if cores[place.host] > job.Hosts[place.host].Cores {
					t.Fatalf("the hosts have given %v cores", cores)
				}
				for _, gpu := range place.gpus {
					name := fmt.Sprint(place.host, gpu)
					if slices.Contains(gpus, name) || gpu >= job.GPUs {
						t.Fatalf("the GPU %s is taken, or missing", name)
					}
					gpus = append(gpus, name)
				}
			}
		}
	})
}
