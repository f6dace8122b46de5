package feasibility

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// irrelevant lists the fields of a job that have no bearing on whether a host can take its tasks.
var irrelevant = []string{
	// What runs, and how.
	"Name", "Command", "Script", "Env", "Workdir", "Image", "Guest", "Mounts", "Variants", "Restartable", "Attach",
	"Retries", "Lease", "Duplicates", "Warning", "Notify",
	"Slurm.Input", "Slurm.Output", "Slurm.Error", "Slurm.Append", "Slurm.Umask", "Slurm.Attended",
	// When it is placed.
	"Priority", "Array", "After", "Begin", "Hold",
	// These act through the size or the prediction that Update is given, or through the host's offer.
	"RightSize", "Estimate", "Flexibility", "Interactive",
	"Slurm.Ranks", "Slurm.RankCores", "Slurm.MaxHosts", "Slurm.CoreMemory", "Slurm.RankGPUs", "Slurm.TotalGPUs",
}

// eachField visits the fields of a job's spec, including those of its embedded structs and of Slurm.
func eachField(v reflect.Value, prefix string, visit func(name string, field reflect.Value)) {
	for i := range v.NumField() {
		switch f := v.Type().Field(i); {
		case f.Anonymous:
			eachField(v.Field(i), prefix, visit)
		case f.Name == "Slurm":
			eachField(v.Field(i).Elem(), "Slurm.", visit)
		default:
			visit(prefix+f.Name, v.Field(i))
		}
	}
}

// alter gives a value another.
func alter(v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.CanInt():
		v.SetInt(v.Int() + 1)
	case v.CanUint():
		v.SetUint(v.Uint() + 1)
	case v.CanFloat():
		v.SetFloat(v.Float() + 1)
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.String:
		v.SetString(v.String() + "x")
	case v.Kind() == reflect.Slice:
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			alter(v.Field(i))
		}
	}
}

func requirementsOf(spec protocol.JobSpec) *Requirements {
	job := &state.Job{Waiting: spec.Tasks}
	job.Spec = spec
	if spec.Service != nil {
		job.Service = &state.Service{}
	}
	r := &Requirements{}
	r.Update(job, spec.Footprint(), time.Hour)
	return r
}

func TestEveryFieldOfAJobIsARequirementOrIrrelevant(t *testing.T) {
	gang := func() protocol.JobSpec {
		return protocol.JobSpec{Cores: protocol.Core, Tasks: 2, Gang: true, Slurm: &protocol.SlurmJob{}}
	}
	var names []string
	eachField(reflect.ValueOf(gang()), "", func(name string, _ reflect.Value) { names = append(names, name) })
	for _, name := range names {
		spec := gang()
		eachField(reflect.ValueOf(&spec).Elem(), "", func(other string, field reflect.Value) {
			if other == name {
				alter(field)
			}
		})
		switch counts, listed := !requirementsOf(gang()).AtLeastAsHardAs(requirementsOf(spec)),
			slices.Contains(irrelevant, name); {
		case counts && listed:
			t.Errorf("JobSpec.%s is listed as irrelevant, but changes the requirements", name)
		case !counts && !listed:
			t.Errorf("JobSpec.%s: add it to criteria if it affects which hosts can take a job, or else to irrelevant", name)
		}
	}
	for _, name := range irrelevant {
		if !slices.Contains(names, name) {
			t.Errorf("JobSpec has no field %s", name)
		}
	}
}

func TestListsThatJoinToTheSameTextDiffer(t *testing.T) {
	a := requirementsOf(protocol.JobSpec{Hosts: []protocol.HostName{"a", "b"}})
	b := requirementsOf(protocol.JobSpec{Hosts: []protocol.HostName{"ab"}})
	if a.AtLeastAsHardAs(b) || !a.HasConstraints() || requirementsOf(protocol.JobSpec{}).HasConstraints() {
		t.Error("the hosts of a job do not tell it from others")
	}
}
