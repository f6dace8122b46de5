package jobspec

import (
	"fmt"
	"strings"
	"time"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/when"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

func addContractFlags(j Flags) {
	j.Key("flexible", "duration", "let the start be delayed by up to this long, such as 6h, to save energy")
	j.add("deadline", "time", "let the job be delayed as long as it should end by this time: "+when.Examples,
		func(f *protocol.JobFile, text string) error {
			f.DeadlineAt = text
			_, err := when.Next(text, time.Now())
			return err
		})
	minimise := func(f *protocol.JobFile, text string) error { f.Minimise = protocol.Goal(text); return nil }
	j.add("minimise", "goal", "what to save: energy, cost or carbon, or balance for a short delay too", minimise)
	j.add("minimize", "goal", "", minimise)
	j.cmd.Flags().Lookup("minimize").Hidden = true
	j.Key("contract", "kind", "the contract to take: now, delayed, resized or best (default best)")
	j.Key("duration", "duration", "how long the job takes, on cores of 2.4 GHz; unlike --estimate it is believed")
	j.add("durations", "list", "how long it takes with other numbers of cores, such as 4=1h,8=35m",
		func(f *protocol.JobFile, text string) error {
			return yamlfile.Set(f, "durations", "{"+strings.ReplaceAll(text, "=", ": ")+"}")
		})
	j.Key("serial", "share", "the work that more cores do not speed up, such as 5%; lets a contract halve or double them")
}

func showFlexibility(out *console.Table, spec *protocol.JobSpec) {
	wish := spec.Flexibility
	if wish == nil {
		return
	}
	var durations []string
	for _, sized := range wish.Durations {
		durations = append(durations, fmt.Sprintf("%v with %v", sized.Duration, protocol.Resources{CPU: sized.Cores}))
	}
	serial := console.Blank
	if wish.Serial != nil {
		serial = fmt.Sprintf("%.4g%%", 100**wish.Serial)
	}
	out.RowsIfSet([][2]string{
		{"flexible:", console.OrBlank(wish.Window)}, {"deadline:", console.Time(wish.Deadline)},
		{"minimise:", console.OrBlank(wish.Minimise)},
		{"contract:", console.OrBlank(wish.Contract)}, {"durations:", console.Join(durations)}, {"serial:", serial},
	})
}
