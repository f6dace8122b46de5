package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/protocol"
)

// Shape is how many ranks are asked for, and on how many hosts. What is zero was left open.
type Shape struct {
	Ranks, RankCores, HostRanks int
	Hosts, MaxHosts             int
	// HostGPUs, RankGPUs and TotalGPUs are three ways to ask for GPUs.
	HostGPUs, RankGPUs, TotalGPUs int
	Named, Excluded               []string
	Overcommit                    bool
}

// Request is what the options of sbatch or srun ask for.
type Request struct {
	Shape
	// File has all but the sizes, which Job works out.
	File  protocol.JobFile
	Slurm protocol.SlurmJob
	// Given holds the last value of each option.
	Given    map[string]string
	Warnings []string

	memory, gpuMemory           protocol.Bytes
	gpuCores, gpuRanks, minimum int
	now                         time.Time
}

// listOptions are the options whose short values expand to long lists. Only the last of each is read.
var listOptions = []string{"array", "nodelist", "exclude"}

// NewRequest applies options in order, so that later ones override earlier ones. It warns of those that have no effect,
// except the ones named in handled, which the caller acts on.
func NewRequest(options []Option, now time.Time, handled ...string) (*Request, error) {
	r := &Request{Given: map[string]string{}, now: now}
	last := map[string]int{}
	for i, option := range options {
		last[option.Name] = i
	}
	for i, option := range options {
		if slices.Contains(listOptions, option.Name) && last[option.Name] != i {
			continue
		}
		r.Given[option.Name] = option.Value
		var err error = ignoredOption("")
		for _, set := range []func(string, string) error{r.setShape, r.setMemory, r.setDevices, r.setQueueing, r.setRest} {
			if errors.Is(err, ignoredOption("")) {
				err = set(option.Name, option.Value)
			}
		}
		if why, is := errors.AsType[ignoredOption](err); is && !slices.Contains(handled, option.Name) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("%v %s", option, cmp.Or(string(why), "is ignored")))
		} else if err != nil && !is {
			return nil, fmt.Errorf("%v: %w", option, err)
		}
	}
	return r, nil
}

// ignoredOption is a warning that an option has no effect, or only a partial one. A setter returns the empty one for an
// option that is not its own, and NewRequest then tries the next setter.
type ignoredOption string

func (i ignoredOption) Error() string { return string(i) }

// Informative are the options that ask about the command itself.
var Informative = []string{"help", "usage", "version"}

// Informs reports whether one of the Informative options was given.
func (r *Request) Informs() bool { return slices.ContainsFunc(Informative, r.Has) }

// Has reports whether an option was given.
func (r *Request) Has(name string) bool {
	_, given := r.Given[name]
	return given
}

func (r *Request) setShape(name, value string) (err error) {
	switch name {
	case "ntasks":
		r.Ranks, err = parseCount(value)
	case "cpus-per-task":
		r.RankCores, err = parseCount(value)
	case "ntasks-per-node":
		r.HostRanks, err = parseCount(value)
	case "ntasks-per-gpu":
		r.gpuRanks, err = parseCount(value)
	case "cpus-per-gpu":
		r.gpuCores, err = parseCount(value)
	case "mincpus":
		r.minimum, err = parseCount(value)
	case "nodes":
		least, most, _ := strings.Cut(value, "-")
		r.Hosts, err = parseCount(least)
		if err == nil {
			r.MaxHosts, err = parseCount(cmp.Or(most, least))
		}
		if err == nil && r.MaxHosts < r.Hosts {
			err = errors.New("the range must rise")
		}
	case "nodelist":
		r.Named, err = ExpandHosts(value)
	case "exclude":
		r.Excluded, err = ExpandHosts(value)
	case "overcommit":
		r.Overcommit = true
	case "exclusive":
		r.File.Exclusive = value != "oversubscribe"
		if value != "" && r.File.Exclusive {
			err = ignoredOption("keeps all other jobs off the hosts, your own too")
		}
	default:
		err = ignoredOption("")
	}
	return err
}

// setMemory lets each of the three options replace the others.
func (r *Request) setMemory(name, value string) error {
	size := map[string]*protocol.Bytes{"mem": &r.memory, "mem-per-cpu": &r.Slurm.CoreMemory, "mem-per-gpu": &r.gpuMemory}
	if size[name] == nil {
		return ignoredOption("")
	}
	r.memory, r.Slurm.CoreMemory, r.gpuMemory = 0, 0, 0
	var err error
	*size[name], err = parseMemory(value)
	if err == nil && *size[name] == 0 && name == "mem" {
		return ignoredOption("sets no limit and reserves nothing; add --exclusive to have a host's memory to yourself")
	}
	return err
}

func (r *Request) setDevices(name, value string) (err error) {
	switch name {
	case "gpus":
		r.TotalGPUs, err = r.countGPUs(value)
	case "gpus-per-node":
		r.HostGPUs, err = r.countGPUs(value)
	case "gpus-per-task":
		r.RankGPUs, err = r.countGPUs(value)
	case "gres":
		return r.setResources(value)
	default:
		err = ignoredOption("")
	}
	return err
}

func (r *Request) setResources(list string) (err error) {
	r.HostGPUs, r.File.FPGAs = 0, 0
	var others []string
	for entry := range strings.SplitSeq(list, ",") {
		switch kind, amount, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(entry), "gres:"), ":"); kind {
		case "gpu":
			if r.HostGPUs > 0 {
				return errors.New("ask for one type of GPU")
			}
			r.HostGPUs, err = r.countGPUs(amount)
		case "fpga":
			var count int
			_, count, err = parseDevices(amount)
			r.File.FPGAs = protocol.Devices(count)
		case "none", "":
		default:
			others = append(others, kind)
		}
		if err != nil {
			return err
		}
	}
	if len(others) > 0 {
		return ignoredOption(fmt.Sprintf("is ignored for %.60s: only gpu and fpga are counted", strings.Join(others, ", ")))
	}
	return nil
}

func (r *Request) countGPUs(text string) (count int, err error) {
	r.File.GPUType, count, err = parseDevices(text)
	if count == 0 {
		r.File.GPUType = ""
	}
	return count, err
}

// parseDevices reads TYPE:COUNT, of which either part may be left out.
func parseDevices(text string) (kind string, count int, err error) {
	kind, digits, both := strings.Cut(text, ":")
	if _, err := strconv.ParseFloat(kind, 64); !both && err == nil {
		kind, digits = "", kind
	} else if !both {
		digits = "1"
	}
	count, ok := parseNatural(digits)
	if !ok || count > protocol.MaxTasks {
		return "", 0, errors.New("write a count, or one type and its count, such as a100:2")
	}
	return kind, count, nil
}

func (r *Request) setQueueing(name, value string) (err error) {
	file := &r.File
	switch name {
	case "time":
		file.TimeLimit, err = parseLimit(value)
	case "array":
		err = file.Array.UnmarshalText([]byte(value))
	case "dependency":
		err = file.After.UnmarshalText([]byte(withDefaultKinds(value)))
	case "begin":
		file.Begin, err = parseBegin(value, r.now)
	case "hold":
		file.Hold = true
	case "constraint":
		err = r.setConstraint(value)
	case "partition":
		file.Partition = strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
	case "requeue":
		file.Retries = nil
	case "no-requeue":
		file.Retries = new(0)
	case "nice", "priority":
		err = r.setPriority(name, value)
	case "signal":
		err = r.setSignal(value)
	case "kill-on-invalid-dep":
		if !strings.EqualFold(value, "yes") {
			err = ignoredOption("is ignored: a job whose dependency has failed is always cancelled")
		}
	default:
		err = ignoredOption("")
	}
	return err
}

// setConstraint drops Slurm's counts and brackets, which constrain a job's hosts as a set. Hepor checks each host
// alone.
func (r *Request) setConstraint(value string) error {
	parts := strings.Split(strings.NewReplacer("[", "(", "]", ")").Replace(value), "*")
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.TrimLeft(parts[i], "0123456789")
	}
	r.File.Constraint = protocol.Constraint(strings.Join(parts, ""))
	if string(r.File.Constraint) != value {
		return ignoredOption(fmt.Sprintf("is taken as %.60s, for each host by itself", r.File.Constraint))
	}
	return nil
}

// withDefaultKinds turns a bare job ID into afterany, Slurm's default. Hepor's default is afterok.
func withDefaultKinds(list string) string {
	var text strings.Builder
	if list == "0" {
		return ""
	}
	for i, r := range list {
		if r >= '0' && r <= '9' && (i == 0 || list[i-1] == ',' || list[i-1] == '?') {
			text.WriteString(string(protocol.AfterAny) + ":")
		}
		text.WriteRune(r)
	}
	return strings.ReplaceAll(text.String(), "afterburstbuffer", string(protocol.AfterAny))
}

func (r *Request) setPriority(name, value string) error {
	number, err := strconv.ParseInt(cmp.Or(value, "100"), 10, 40)
	if name == "nice" {
		number = -number
	} else if strings.EqualFold(value, "top") {
		number, err = protocol.MaxPriority, nil
	}
	if err != nil {
		return errors.New("write a whole number")
	}
	r.File.Priority = int(min(max(number, -protocol.MaxPriority), protocol.MaxPriority))
	return nil
}

func (r *Request) setSignal(value string) error {
	flags, rest, flagged := strings.Cut(strings.ToUpper(value), ":")
	if !flagged {
		flags, rest = "", flags
	}
	signal, before, _ := strings.Cut(rest, "@")
	if number, isNumber := parseNatural(signal); isNumber {
		signal = unix.SignalName(unix.Signal(number))
	}
	signal = strings.TrimPrefix(signal, "SIG")
	seconds, ok := parseNatural(cmp.Or(before, "60"))
	if !ok || strings.Trim(flags, "BR") != "" || unix.SignalNum("SIG"+signal) == 0 {
		return errors.New("write a signal and the seconds before the time limit, such as USR1@300 or B:TERM@60")
	}
	if !slices.Contains([]string{"TERM", "INT", "HUP", "QUIT", "USR1", "USR2"}, signal) {
		return ignoredOption("is ignored: the signal must be TERM, INT, HUP, QUIT, USR1 or USR2")
	}
	r.File.Warning = protocol.Warning{Signal: signal, Before: protocol.Duration(max(seconds, 1) * int(time.Second))}
	r.File.Warning.FirstOnly = strings.Contains(flags, "B")
	return nil
}

func (r *Request) setRest(name, value string) error {
	switch name {
	case "job-name":
		r.File.Name = value
	case "chdir":
		r.File.Workdir = value
	case "input":
		r.Slurm.Input = value
	case "output":
		r.Slurm.Output = value
	case "error":
		r.Slurm.Error = value
	case "open-mode":
		r.Slurm.Append = strings.HasPrefix(strings.ToLower(value), "a")
		if !r.Slurm.Append &&
			!strings.HasPrefix(strings.ToLower(value), "t") {
			return errors.New("write append or truncate")
		}
	case "mail-type":
		kinds := strings.Split(strings.ToUpper(value), ",")
		r.File.Notify = slices.ContainsFunc(kinds, func(k string) bool { return k == "END" || k == "FAIL" || k == "ALL" })
		if !strings.EqualFold(value, "end") && !strings.EqualFold(value, "none") {
			return ignoredOption("is followed only in part: END, FAIL and ALL each tell you of the job's end, good or bad")
		}
	case "mail-user":
		return ignoredOption("is ignored: notifications go to the job's owner")
	case "export", "wait-all-nodes", "ignore-pbs":
	default:
		return ignoredOption("")
	}
	return nil
}
