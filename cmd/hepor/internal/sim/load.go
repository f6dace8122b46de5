package sim

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/compare"
	"github.com/heporcloud/hepor/protocol"
)

// loadFlags are those of "hepor sim" that replay a load as a service.
type loadFlags struct {
	request                    *compare.LoadRequest
	step, inputStep, scoreFrom protocol.Duration
}

// loadShare is a flag written as 0.8 or 80%. A peak may be over 1, so the replay checks the range.
type loadShare float64

func (s *loadShare) Type() string   { return "share" }
func (s *loadShare) String() string { return fmt.Sprint(float64(*s)) }

func (s *loadShare) Set(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return errors.New("write a share such as 0.8 or 80%")
	}
	if percent {
		value /= 100
	}
	*s = loadShare(value)
	return nil
}

func newLoadFlags(cmd *cobra.Command, request *compare.LoadRequest) *loadFlags {
	f, flags := &loadFlags{request: request}, cmd.Flags()
	cmd.Example += "\n  hepor sim --fleet microservers.yaml --load requests.csv --compare"
	flags.StringVar(&request.File, "load", "",
		"replay the series in this `file` as a service, under the policies static, reactive, oracle or hepor")
	flags.StringVar(&request.Column, "column", "", "with --load, the `name` of the column of values")
	flags.Var(cli.TextFlag(&f.step, "duration"), "step", "with --load, average it into such steps (default: its own)")
	flags.Var(cli.TextFlag(&f.inputStep, "duration"), "input-step", "with --load, the spacing of rows without times")
	flags.StringVar((*string)(&request.DateOrder), "date-order", "", "with --load, the `order` in dates: dmy or mdy")
	request.Peak, request.Target = 0.8, 0.8
	flags.Var((*loadShare)(&request.Peak), "peak", "with --load, the share of the fleet's capacity that its peak takes")
	flags.Var((*loadShare)(&request.Target), "target-utilisation", "with --load, how far replicas are to be loaded")
	flags.Var(cli.TextFlag(&f.scoreFrom, "duration"), "score-from",
		"with --load, count nothing before this time (default: 14d, or half of a load under 15d)")
	return f
}

// complete fills in the request. outputs are the paths that the replay will write.
func (f *loadFlags) complete(cmd *cobra.Command, outputs ...string) error {
	if cmd.Flag("load").Changed && f.request.File == "" {
		return errors.New("--load is empty; give it a path, or leave it out")
	}
	for _, name := range []string{
		"column", "step", "input-step", "date-order", "peak", "target-utilisation", "score-from",
	} {
		if cmd.Flag(name).Changed && f.request.File == "" {
			return fmt.Errorf("--%s needs --load", name)
		}
	}
	for _, name := range []string{
		"flexible", "flexible-share", "contract", "minimise", "declared", "serial", "carbon", "prices", "start",
	} {
		if cmd.Flag(name).Changed && f.request.File != "" {
			return fmt.Errorf("--%s is for a log of jobs, and does not go with --load", name)
		}
	}
	for _, path := range outputs {
		if cli.SameFile(path, f.request.File) {
			return fmt.Errorf("%s is the load itself, and would be overwritten; name another place for results", path)
		}
	}
	f.request.Step, f.request.InputStep = f.step.Std(), f.inputStep.Std()
	if cmd.Flag("score-from").Changed {
		f.request.ScoreFrom = &f.scoreFrom
	}
	return nil
}
