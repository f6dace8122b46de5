package feasibility

import (
	"strconv"

	"github.com/heporcloud/hepor/protocol"
)

// criteria are the fields of a job by which it accepts or rejects a host. A new field of that kind needs one line here.
// Without it, jobs that differ only in that field would count as alike, and one that finds no host would hold back the
// others. The job's size and duration are not here: they are fields of Requirements.
var criteria = [...]criterion{
	list(broad, func(s *protocol.JobSpec) []protocol.Arch { return s.Arch }),
	list(broad, func(s *protocol.JobSpec) []protocol.Platform { return s.Platforms }),
	list(narrow, func(s *protocol.JobSpec) []protocol.HostName { return s.Hosts }),
	list(narrow, (*protocol.JobSpec).Excluded),
	list(narrow, func(s *protocol.JobSpec) []string { return s.Partition }),
	word(narrow, func(s *protocol.JobSpec) protocol.Constraint { return s.Constraint }),
	word(broad, func(s *protocol.JobSpec) string { return s.GPUType }),
	flag(narrow, func(s *protocol.JobSpec) bool { return s.GPUs+s.FPGAs > 0 }),
	flag(broad, func(s *protocol.JobSpec) bool { return s.Exclusive }),
	flag(broad, func(s *protocol.JobSpec) bool { return s.Maintenance }),
	flag(broad, (*protocol.JobSpec).OnePerHost),
	{encode: appendPorts},
}

// criterion is one way in which a job selects hosts.
type criterion struct {
	// encode appends the job's value, in a form that no other value has.
	encode func([]byte, *protocol.JobSpec) []byte
	// narrows reports whether the job has a value that may leave it few hosts. It is nil for a broad criterion.
	narrows func(*protocol.JobSpec) bool
}

// selectivity is narrow if a criterion, when set, may reject most hosts of a model. A job with such a criterion is
// compared with all hosts, since a shortlist would miss those that it accepts.
type selectivity bool

const broad, narrow selectivity = false, true

func (s selectivity) when(isSet func(*protocol.JobSpec) bool) func(*protocol.JobSpec) bool {
	if s == broad {
		return nil
	}
	return isSet
}

func list[T ~string](s selectivity, get func(*protocol.JobSpec) []T) criterion {
	return criterion{
		encode:  func(text []byte, spec *protocol.JobSpec) []byte { return appendNames(text, get(spec)...) },
		narrows: s.when(func(spec *protocol.JobSpec) bool { return len(get(spec)) > 0 }),
	}
}

func word[T ~string](s selectivity, get func(*protocol.JobSpec) T) criterion {
	return criterion{
		encode:  func(text []byte, spec *protocol.JobSpec) []byte { return appendNames(text, get(spec)) },
		narrows: s.when(func(spec *protocol.JobSpec) bool { return get(spec) != "" }),
	}
}

func flag(s selectivity, get func(*protocol.JobSpec) bool) criterion {
	return criterion{
		encode:  func(text []byte, spec *protocol.JobSpec) []byte { return strconv.AppendBool(text, get(spec)) },
		narrows: s.when(get),
	}
}

func appendNames[T ~string](text []byte, names ...T) []byte {
	for _, name := range names {
		text = append(append(strconv.AppendInt(text, int64(len(name)), 10), ':'), name...)
	}
	return text
}

func appendPorts(text []byte, spec *protocol.JobSpec) []byte {
	for _, port := range spec.Ports {
		text = append(strconv.AppendUint(text, uint64(port.Host), 10), ',')
	}
	return text
}

// HasConstraints reports whether the job sets a narrow criterion.
func (r *Requirements) HasConstraints() bool {
	for i := range criteria {
		if narrows := criteria[i].narrows; narrows != nil && narrows(r.spec) {
			return true
		}
	}
	return false
}

// key is equal for requirements that the same hosts can meet, whatever their Span.
type key struct {
	criteria string
	each     protocol.Resources
	tasks    int
	horizon  horizon
}

// key uses buffer as scratch space. The horizon differs between most jobs, and matters only if maintenance is planned.
func (r *Requirements) key(buffer []byte, withHorizon bool) key {
	for i := range criteria {
		buffer = append(criteria[i].encode(buffer, r.spec), ';')
	}
	k := key{criteria: string(buffer), each: r.Each, tasks: r.Tasks}
	if withHorizon {
		k.horizon = r.horizon
	}
	return k
}
