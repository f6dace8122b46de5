package sim

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/compare"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/simhost/replay"
	"github.com/heporcloud/hepor/simhost/trace"
)

type simFlags struct {
	compare.Request
	reading     *trace.Options
	load        *loadFlags
	policies    []string
	compare     bool
	out, report string
}

func newSimCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "sim",
		Short: "Replay a job log, and see what Hepor would save",
		Long: "Sim runs a log of jobs through Hepor's own engine, on a virtual clock and a simulated fleet.\n\n" +
			"Without --fleet it uses a built-in lab, and without --trace a synthetic workload. The same input gives " +
			"the same\nbytes. A run that fails or is interrupted writes nothing, and leaves earlier results as they were.",
		Example: "  hepor sim --compare\n" +
			"  hepor sim --fleet fleet.yaml --trace jobs.swf.gz --policy idle-timeout --out results\n" +
			"  hepor sim --fleet fleet.yaml --trace sacct.txt --compare --price 0.31 --pue 1.4\n" +
			"  hepor sim --fleet planetlab.yaml --trace 20110303.tar.gz --compare\n" +
			"  hepor sim --mix-platforms --compare\n" +
			"  hepor sim --until 7d --set speed_weight=0.2 --set budget=4kW --json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q follows no flag; give a log with --trace, and a fleet with --fleet", args[0])
			}
			return nil
		},
	})
	var names []string
	for _, policy := range replay.Policies() {
		names = append(names, policy.Name)
	}
	f, flags := &simFlags{reading: traceFlags(cmd)}, cmd.Flags()
	flags.StringVar(&f.Fleet, "fleet", "", "the fleet `file` (default: a built-in lab)")
	flags.IntVar(&f.Scale, "scale", 1, "multiply each count of hosts by this `number`")
	flags.StringVar(&f.Trace, "trace", "", "the log of jobs or VMs, a `file` or a folder (default: synthetic jobs)")
	flags.StringSliceVar(&f.policies, "policy", nil,
		"the `name` of a policy: "+strings.Join(names, ", ")+" (default hepor); with --compare, a list")
	flags.BoolVar(&f.compare, "compare", false, "replay the policies that suit the work, and write an HTML report")
	flags.StringVar(&f.out, "out", "", "write runs.csv, power.csv and summary.json to this `folder`")
	flags.StringVar(&f.report, "report", "", "the `file` for --compare's report (default: report.html in --out, "+
		"or else hepor-report.html)")
	flags.StringArrayVar(&f.Set, "set", nil, "change a setting, as `key=value`: those of \"hepor settings\", "+
		"or budget[.GROUP]=WATTS")
	flags.BoolVar(&f.MixPlatforms, "mix-platforms", false,
		"give the jobs synthetic platforms and slowdowns, and let them move")
	flags.Uint64Var(&f.Seed, "seed", 1, "the `number` that seeds whatever is synthetic, and a random host order")
	flags.Var(cli.TextFlag(&f.From, "duration"), "from",
		"leave out jobs submitted before this time into the log, such as 30d")
	flags.Var(cli.TextFlag(&f.Until, "duration"), "until", "leave out jobs submitted from this time into the log on")
	flags.StringVar((*string)(&f.HostOrder), "host-order", string(replay.FleetOrder),
		"the `order` of hosts for first fit: fleet, efficient, wasteful or random")
	f.Contention = flags.Float64("contention", 1, "the `strength` with which tasks of measured use slow each other")
	flags.Float64Var(&f.Tariff.Price, "price", 0.25, "the `price` of a kWh, in any currency")
	flags.Float64Var(&f.Tariff.PUE, "pue", 1, "the site's power, with cooling, as a `multiple` of the hosts'")
	contractFlags(cmd, &f.Contracts)
	f.load = newLoadFlags(cmd, &f.Load)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := f.complete(cmd); err != nil {
			return cli.UsageError(cmd, err)
		}
		if f.compare {
			return f.runComparison(cmd)
		}
		return f.runOne(cmd)
	}
	return cmd
}

func (f *simFlags) complete(cmd *cobra.Command) error {
	f.TraceOptions, f.HostOrder = *f.reading, replay.HostOrder(strings.ToLower(string(f.HostOrder)))
	// An unset variable in a script must not quietly turn a real replay into the synthetic one.
	for _, name := range []string{"fleet", "trace", "out", "report"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a path, or leave it out", name)
		}
	}
	switch {
	case !f.compare && len(f.policies) > 1:
		return errors.New("several policies need --compare")
	case !f.compare && f.report != "":
		return errors.New("--report needs --compare")
	case cli.SameFile(f.report, f.Trace) || cli.SameFile(f.report, f.Fleet):
		return fmt.Errorf("--report %s would overwrite an input; name another file", f.report)
	case cli.SameFile(f.out, f.Trace):
		return fmt.Errorf("--out %s is the log itself; name another folder", f.out)
	}
	if f.out != "" {
		f.report = cmp.Or(f.report, filepath.Join(f.out, "report.html"))
	}
	f.report = cmp.Or(f.report, "hepor-report.html")
	return f.load.complete(cmd, f.report, f.out)
}

func (f *simFlags) runOne(cmd *cobra.Command) error {
	s, err := compare.Open(&f.Request)
	if err != nil {
		return err
	}
	policy, err := s.Named(append(f.policies, "hepor")[0])
	if err != nil {
		return err
	}
	shown := console.NewProgressBar(cmd, "replaying")
	result, err := s.Run(cmd.Context(), policy, f.out, shown.Update)
	shown.Clear()
	if err != nil {
		return err
	}
	return console.Report(cmd, result, func(out *console.Table) {
		showRows(out, append(result.Setup(), compare.Table(result)...))
		showCaution(out, result.Caution())
	})
}

func (f *simFlags) runComparison(cmd *cobra.Command) error {
	s, err := compare.Open(&f.Request)
	if err != nil {
		return err
	}
	policies, err := s.Policies(f.policies)
	if err != nil {
		return err
	}
	shown := console.NewProgressBar(cmd, fmt.Sprintf("replaying %d policies", len(policies)))
	comparison, err := s.Compare(cmd.Context(), policies, f.out, f.report, shown.Update)
	shown.Clear()
	if err != nil {
		return err
	}
	defer console.Progress(cmd, "the report is in %s", f.report)
	return console.Report(cmd, comparison, func(out *console.Table) {
		showRows(out, comparison.Results[0].Setup())
		out.Row()
		showRows(out, compare.Table(comparison.Results...))
		out.Row()
		for _, saving := range comparison.Savings {
			out.Row(saving)
		}
		showCaution(out, comparison.Results[0].Caution())
	})
}

func showRows(out *console.Table, rows []compare.Row) {
	for _, row := range rows {
		cells := []any{row.Label}
		for _, cell := range row.Cells {
			cells = append(cells, cell)
		}
		out.Row(cells...)
	}
}

func showCaution(out *console.Table, caution string) {
	if caution != "" {
		out.Row()
		out.Row(caution)
	}
}
