package quotes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// acceptance is the result of "hepor accept": a job, or a refusal with a new quote.
type acceptance struct {
	ID      protocol.JobID `json:"id,omitempty"`
	Cluster string         `json:"cluster,omitempty"`
	Refusal string         `json:"refusal,omitempty"`
	Fresh   *offers        `json:"fresh,omitempty"`
}

func newAcceptCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:   "accept CONTRACT",
		Short: "Book a quoted contract and print its job's ID",
		Long: "Accept books one of the contracts that \"hepor quote\" offered, and submits the job. Accepting it again " +
			"prints\nthe same ID. If the offer has expired or its room is gone, it shows a fresh quote and exits with 1.",
		Example: "  hepor accept k3x5q2ab-2\n  hepor accept hpc/k3x5q2ab-2",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return acceptContract(cmd, strings.TrimSpace(args[0])) },
	})
}

func acceptContract(cmd *cobra.Command, typed string) error {
	name, id, prefixed := strings.Cut(typed, "/")
	if !prefixed {
		name, id = os.Getenv(client.ClusterVariable), typed
	}
	if strings.Trim(id, ".") == "" {
		return cli.UsageError(cmd, fmt.Errorf(`%q is not a contract; "hepor quotes" lists them`, typed))
	}
	config, err := client.FindNamed(name)
	if err != nil {
		return err
	}
	c, err := cli.ConnectTo(config)
	if err != nil {
		return err
	}
	// An interrupt must not leave a job behind whose ID nobody knows.
	job, err := c.Accept(context.WithoutCancel(cmd.Context()), protocol.ContractID(id))
	if refusal, _ := errors.AsType[*protocol.Error](err); refusal != nil && refusal.Fresh != nil {
		fresh := offersOf(refusal.Fresh, config.Name, prefixed)
		console.Progress(cmd, "accept %s: %v", typed, refusal)
		stale := acceptance{Cluster: config.Name, Refusal: refusal.Message, Fresh: &fresh}
		if err := console.Report(cmd, stale, func(out *console.Table) { showOffers(out, &fresh) }); err != nil {
			return err
		}
		return cli.ExitCode(1)
	} else if err != nil {
		return fmt.Errorf("accept %s: %w", typed, err)
	}
	if usual, err := client.Find(); err != nil || usual.Name != config.Name {
		console.Progress(cmd, "the job is on the cluster %s; follow it as with: %s=%s hepor wait %d", config.Name,
			client.ClusterVariable, config.Name, job)
	}
	return console.Report(cmd, acceptance{ID: job, Cluster: config.Name}, func(out *console.Table) { out.Row(job) })
}
