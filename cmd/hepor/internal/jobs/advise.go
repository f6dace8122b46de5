package jobs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newAdviseCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "advise",
		Short: "List the jobs that ask for too much or too little",
		Long: "Set what each user's jobs of one name ask for against what their tasks used. At stake is the energy of\n" +
			"the tasks that were killed, or else an estimate of the idle energy that the unneeded part kept awake.\n\n" +
			`Hepor reserves less by itself for a job with --right-size, and after "hepor settings set right_sizing=act".`,
		Example: "  hepor advise\n  hepor advise --user ada --json",
		Args:    cobra.NoArgs,
	})
	user := cmd.Flags().String("user", "", "list only the jobs of the user with this `name`")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		all, err := c.SizeAdvice(cmd.Context())
		if err != nil {
			return err
		}
		all = slices.DeleteFunc(all, func(a protocol.SizeAdvice) bool { return *user != "" && string(a.Owner) != *user })
		return console.Report(cmd, all, func(out *console.Table) { showSizeAdvice(out, all, *user) })
	})
	return cmd
}

func showSizeAdvice(out *console.Table, all []protocol.SizeAdvice, user string) {
	if len(all) == 0 {
		none := "No job"
		if user != "" {
			none += " of " + strconv.Quote(user)
		}
		out.Line("%s has been seen to ask for too much or too little. That takes two runs of one name, or a kill.", none)
		return
	}
	out.Row("USER", "JOB", "RUNS", "ASKS", "ASKED", "USED", "SUGGESTED", "AT STAKE", "NOTE")
	for _, a := range all {
		var used, note string
		switch {
		case a.Killed > 0:
			note = english.Plural(a.Killed, "task", "") + " killed for memory"
		case a.Barred != "":
			note = "no longer shrunk: " + a.Barred
		case a.Freed > 0:
			note = fmt.Sprintf("right-sizing freed %v", a.Freed)
		}
		if a.Used != (protocol.Resources{}) {
			used = a.Used.String()
		}
		out.Row(a.Owner, a.Name, a.Jobs, strings.ReplaceAll(string(a.Verdict), "-", " "), a.Asked, used, a.Suggested,
			a.AtStake, note)
	}
}
