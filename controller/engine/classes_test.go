package engine_test

import "github.com/heporcloud/hepor/protocol"

// measure gives the results of jobs named crunch and copy a use, from which they get opposite classes.
func measure(spec *protocol.JobSpec, result *protocol.Result) {
	switch spec.Name {
	case "crunch":
		result.CPUTime, result.PeakMemory = protocol.Duration(float64(result.Runtime)*spec.Cores.Cores()), protocol.GiB
	case "copy":
		result.CPUTime, result.PeakMemory = result.Runtime/10, protocol.MiB
		result.Activity = &protocol.Activity{Disk: 100 * protocol.GiB}
	}
}
