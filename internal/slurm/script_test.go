package slurm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

var now = time.Date(2030, time.March, 10, 14, 0, 0, 0, time.UTC)

// understand returns the job that a script asks for.
func understand(script string) (spec protocol.JobSpec, warnings []string, err error) {
	file := protocol.ScriptFile(script)
	options, warnings, err := Directives(file.Script)
	if err != nil {
		return spec, nil, err
	}
	asked, err := NewRequest(options, now)
	if err != nil {
		return spec, nil, err
	}
	sized, job, err := asked.Job()
	if err != nil {
		return spec, nil, err
	}
	sized.Script = file.Script
	spec, err = sized.Spec("amd64")
	if err != nil {
		return spec, nil, err
	}
	spec.Slurm, spec.Env = job, asked.Variables(nil)
	return spec, append(warnings, asked.Warnings...), spec.Validate()
}

func scriptOf(lines string) string {
	return "#!/bin/sh\n#SBATCH " + strings.ReplaceAll(lines, "\n", "\n#SBATCH ") + "\ntrue\n"
}

func describe(spec *protocol.JobSpec) string {
	job := spec.Slurm
	return fmt.Sprintf("name=%s; %dx%v; mem=%d; gpus=%d%s; fpgas=%d; ranks=%dx%d; most=%d; time=%v; array=%v; after=%v; "+
		"out=%s; err=%s; dir=%s; on=%v; not=%v; with=%s; in=%v; alone=%v; retries=%d; priority=%d; warn=%s@%v%s; begin=%s;",
		spec.Name, spec.Tasks, spec.Cores.Cores(), spec.Memory/protocol.MiB, spec.GPUs, spec.GPUType, spec.FPGAs,
		job.Ranks, job.RankCores, job.MaxHosts, spec.TimeLimit.Std(), spec.Array, spec.After, job.Output, job.Error,
		spec.Workdir, spec.Hosts, job.Exclude, spec.Constraint, spec.Partition, spec.Exclusive, *spec.Retries,
		spec.Priority, spec.Warning.Signal, spec.Warning.Before.Std(), map[bool]string{true: "first"}[spec.Warning.FirstOnly],
		spec.Begin.Format(time.DateTime))
}

var spellings = map[string][]string{
	"name=a b": {
		`-J "a b"`, `-J'a b'`, `--job-name="a b"`, `--job-name a\ b`, `--job='a b' # why`, "-J x\n-J 'a b'", `-HJ "a b"#`,
	},
	"name=a#b": {`-J "a#b"`, `-J a\#b`},
	"1x4; mem=0": {
		"-c4", "-c 4", "--cpus-per-task=4", "--cpus-per-t 4", "-n4", "-n2 -c2", "--mincpus 4",
	},
	"ranks=8x1; most=8":            {"--ntasks=8", "\t-n\t8"},
	"2x4":                          {"-N2 -n8", "-N 2-4 -n 7", "--nodes=2 --ntasks-per-node=4", "-n8 --tasks-per-node 4"},
	"2x1":                          {"-N2", "-N4 -n2", "-w a,b", "-N2 -n8 -O"},
	"mem=4096":                     {"--mem=4G", "--mem 4096", "--mem=4gb", "--mem=4194304K", "-c4 --mem-per-cpu=1G"},
	"mem=2":                        {"--mem=1500K", "--mem-per-cpu=9\n--mem=2M", "--gpus=2 --mem-per-gpu=1"},
	"time=1h30m0s":                 {"-t90", "--time=89:01", "--time 1:30:00", "-t 0-1:30", "-t 0-01:29:59"},
	"time=50h0m0s":                 {"-t 2-2", "-t 50:00:00"},
	"time=0s":                      {"-t 0", "--time=UNLIMITED", "-t infinite"},
	"array=0-12:4%2":               {"-a 0-15:4%2", "--array=0,4,8,12%2"},
	"after=afterany:7":             {"-d 7", "--dependency=afterany:7"},
	"after=afterok:7?afterany:9_2": {"-d afterok:7?9_2"},
	"out=a-%j; err=b":              {"-o a-%j -e b", "--output=a-%j --error b", "--out a-%j --err=b"},
	"dir=/x":                       {"-D /x", "--chdir=/x"},
	"gpus=2":                       {"-G2", "--gres=gpu:2", "--gpus-per-node=2", "-n2 --gpus-per-task=1", "-N2 --gpus=4"},
	"gpus=1a100":                   {"--gres=gpu:a100", "--gres gpu:a100:1", "--gpus=a100:1"},
	"gpus=1; fpgas=2":              {"--gres=gpu,fpga:2"},
	"1x6; mem=0; gpus=2":           {"-G2 --cpus-per-gpu=3", "-G2 --ntasks-per-gpu=3"},
	"with=a&(b|c); in=[p q]":       {`-C "a&(b|c)" -p p,q`, "--constraint=a&(b|c) --partition p,q"},
	"on=[n08 n10]; not=[n09]":      {"-N1 -w n[08-10] -x n09"},
	"alone=true":                   {"--exclusive", "--exclus"},
	"retries=0":                    {"--no-requeue", "--requeue --no-requeue"},
	"retries=3":                    {"--no-requeue\n--requeue"},
	"priority=-100":                {"--nice", "--nice=100"},
	"warn=USR1@1m0s":               {"--signal=USR1", "--signal=10@60", "--signal=R:SIGUSR1@60"},
	"warn=TERM@5m0sfirst":          {"--signal=B:TERM@300"},
	"begin=2030-03-10 16:00:00": {
		"-b 16:00", "-b teatime", "-b 4pm", "-b 4:00PM", "--begin=now+2hours", "-b now+7200", "-b now+120minutes",
		"-b 2030-03-10T16:00", "-b 03/10/30-16:00:00", "-b today16:00", "-b today-teatime",
	},
	"begin=2030-03-11 00:00:00": {"-b midnight", "-b tomorrow", "-b 031130", "-b 03/11", "-b 2030-03-11"},
	"begin=2030-03-11 12:00:00": {"-b noon", "-b tomorrowT12:00"},
	"begin=2031-01-05 00:00:00": {"-b 01/05"},
}

func TestEverySpellingMeansTheSame(t *testing.T) {
	for want, all := range spellings {
		for _, lines := range all {
			for _, script := range []string{scriptOf(lines), "\ufeff" + strings.ReplaceAll(scriptOf(lines), "\n", "\r\n")} {
				spec, warnings, err := understand(script)
				if err != nil || len(warnings) > 0 {
					t.Errorf("%q: %v %q", lines, err, warnings)
				} else if got := " " + describe(&spec); !strings.Contains(got, " "+want+";") {
					t.Errorf("%q gives%s, want %s", lines, got, want)
				}
			}
		}
	}
}

func TestMistakesNameTheirLineAndCause(t *testing.T) {
	for lines, want := range map[string]string{
		"-c2\n--mem=1.5G":             "line 3: --mem=1.5G: write a whole number",
		"--mem 4 G":                   `line 2: "G" is not an option`,
		"--time=1h":                   "write minutes",
		"-t 1:2:3:4":                  "write minutes",
		"-t 99999999-0":               "50 years",
		"-n 0":                        "from 1 to",
		"-N 4-2":                      "must rise",
		"--time":                      "--time needs a value",
		"--hold=yes":                  "takes no value",
		"--nt 2":                      "could be any of --ntasks, ",
		`-J "a`:                       "not closed",
		`-J a \`:                      "cannot be continued",
		"hetjob":                      "heterogeneous",
		"-N2 -a 1-3":                  "runs on one host",
		"-N2 -n9 --ntasks-per-node=4": "do not fit",
		"-a 5-1":                      "not an array",
		"-b yesterday":                "write a time",
		"--gres=gpu:a:1,gpu:b:1":      "one type",
		"-w n[1-99999999]":            "not a list of hosts",
		"--signal=NOPE":               "write a signal",
	} {
		if _, _, err := understand(scriptOf(lines)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", lines, err, want)
		}
	}
}

func TestEachDirectiveWithoutEffectIsWarnedOf(t *testing.T) {
	spec, warnings, err := understand(`#!/bin/bash
# about the job
##SBATCH -c 9
#SBATCH --qos=high -c 2 -A lab
  #SBATCH -c 3

#SBATCH --frobnicate 7 --gres=gpu:1,shard:2
#PBS -l nodes=2
module load x
#SBATCH -c 4
`)
	want := []string{
		"line 5: #SBATCH -c 3 is ignored, as in Slurm, for it is indented",
		"line 7: --frobnicate is ignored: sbatch has no such option",
		"line 8: #PBS -l nodes=2 is ignored; write it as an #SBATCH line",
		"line 10: #SBATCH -c 4 is ignored, as in Slurm, for it follows a command",
		"line 4: --qos=high is ignored", "line 4: --account=lab is ignored",
		"line 7: --gres=gpu:1,shard:2 is ignored for shard: only gpu and fpga are counted",
	}
	if err != nil || !slices.Equal(warnings, want) || spec.Cores != 2*protocol.Core || spec.GPUs != 1 {
		t.Errorf("got %v cores, %d GPUs, %v and\n%s", spec.Cores, spec.GPUs, err, strings.Join(warnings, "\n"))
	}
}

// FuzzScript requires that nothing panics, that line ends do not matter, and that a job has room for its ranks.
func FuzzScript(f *testing.F) {
	for _, all := range spellings {
		for _, lines := range all {
			f.Add(lines)
		}
	}
	f.Fuzz(func(t *testing.T, lines string) {
		script := scriptOf(strings.ReplaceAll(lines, "\r", ""))
		spec, _, err := understand(script)
		again, _, errAgain := understand(strings.ReplaceAll(script, "\n", "\r\n"))
		if (err == nil) != (errAgain == nil) || err == nil && describe(&spec) != describe(&again) {
			t.Fatalf("with CRLF: %v, and without: %v", errAgain, err)
		}
		if err != nil {
			return
		}
		need := protocol.CPU(spec.Slurm.Ranks*spec.Slurm.RankCores) * protocol.Core
		if spec.Env["SLURM_OVERCOMMIT"] == "" && spec.Cores*protocol.CPU(spec.Tasks) < need {
			t.Fatalf("there is no room for the ranks: %s", describe(&spec))
		}
		job := Job{ID: 1, Hosts: []Host{{Name: "n"}}}
		job.Files(spec.Slurm)
	})
}
