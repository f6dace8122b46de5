package jobspec

import (
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func addSizingFlags(j Flags) {
	j.Key("right-size", "bool", "reserve what earlier runs of this name used, and let tasks burst to the request")
}

func showRightSize(out *console.Table, spec *protocol.JobSpec) {
	if spec.RightSize != nil {
		out.Row("right size:", console.YesNo(*spec.RightSize))
	}
}
