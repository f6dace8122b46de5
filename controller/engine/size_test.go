package engine

import (
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestSlurmJobsThatMayNotRunAgainKeepTheirRequest(t *testing.T) {
	script, shell := &protocol.SlurmJob{}, &protocol.SlurmJob{Attended: true}
	for name, c := range map[string]struct {
		spec   protocol.JobSpec
		shrunk bool
	}{
		"a script":               {protocol.JobSpec{Slurm: script, Retries: new(3)}, true},
		"no-requeue":             {protocol.JobSpec{Slurm: script, Retries: new(0)}, false},
		"no-requeue, opted in":   {protocol.JobSpec{Slurm: script, Retries: new(0), RightSize: new(true)}, true},
		"a shell, even opted in": {protocol.JobSpec{Slurm: shell, Retries: new(0), RightSize: new(true)}, false},
	} {
		if why := whyFull(&c.spec, protocol.Act); (why == "") != c.shrunk {
			t.Errorf("%s: the reason to keep the request is %q", name, why)
		}
	}
}
