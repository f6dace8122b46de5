package quotes

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobspec"
	"github.com/heporcloud/hepor/protocol"
)

func newQuoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quote " + jobspec.Usage,
		Short: "Ask what a job would use now, delayed or at another size",
		Long: "Quote offers up to three contracts for a job: now, delayed, and at the next size up or down.\n" +
			"\"hepor accept\" books one, within five minutes. Without --flexible or --deadline the window is six hours.\n" +
			"Without --minimise, each contract balances its delay against its energy.\n" +
			"With several clusters in the client file it asks them all, unless $" + client.ClusterVariable + " names one.",
		Example: "  hepor quote job.yaml\n  hepor quote --cores 8 --durations 4=1h,8=35m --flexible 12h -- ./simulate\n" +
			"  hepor quote --deadline \"tomorrow 8:00\" --minimise carbon train.sh",
	}
	source := jobspec.NewSource(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source.Override(func(f *protocol.JobFile) error {
			if f.Flexible == 0 && f.DeadlineAt == "" && f.Deadline.IsZero() {
				f.Flexible = protocol.DefaultWindow
			}
			return nil
		})
		spec, err := source.ReadForSubmit(cmd, args)
		if err != nil {
			return err
		}
		quotes, skipped, err := askClusters(cmd, func(ctx context.Context, c *client.Client, cluster client.Config,
		) ([]protocol.Quote, error) {
			quote, err := c.Quote(ctx, forCluster(cmd, spec, cluster))
			return []protocol.Quote{quote}, err
		})
		if err != nil {
			return fmt.Errorf("quote %s: %w", spec.Name, err)
		}
		best := bestOffers(cmd, quotes)
		best.Skipped = append(skipped, best.Skipped...)
		if err := console.Report(cmd, best, func(out *console.Table) { showOffers(out, &best) }); err != nil {
			return err
		}
		suggestAccept(cmd, &best)
		return nil
	}
	return console.WithJSON(cmd)
}

// forCluster clears the job's folder for a cluster whose hosts do not share it, unless the user chose that folder.
func forCluster(cmd *cobra.Command, spec protocol.JobSpec, cluster client.Config) protocol.JobSpec {
	if here, _ := os.Getwd(); cluster.Scratch && spec.Workdir == here && !cmd.Flags().Changed("workdir") {
		spec.Workdir = ""
	}
	return spec
}

func newQuotesCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "quotes",
		Short:   "List the quotes that you can still accept",
		Long:    "Quotes lists your open quotes on every cluster of the client file. An administrator sees everybody's.",
		Example: "  hepor quotes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			quotes, _, err := askClusters(cmd, func(ctx context.Context, c *client.Client, _ client.Config,
			) ([]protocol.Quote, error) {
				return c.Quotes(ctx)
			})
			if err != nil {
				return err
			}
			if len(quotes) == 0 {
				console.Progress(cmd, "there is no open quote")
			}
			return console.Report(cmd, quotes, func(out *console.Table) {
				for i := range quotes {
					if i > 0 {
						out.Line("")
					}
					out.Line("%s, of %s, until %s", quotes[i].Name, quotes[i].Owner, console.Time(quotes[i].Expires))
					showOffers(out, &quotes[i])
				}
			})
		},
	})
}

// offers is a quote from one cluster, or the best of several.
type offers struct {
	Name      string            `json:"name"`
	Owner     protocol.UserName `json:"owner"`
	Expires   time.Time         `json:"expires"`
	Minimise  protocol.Goal     `json:"minimise"`
	Contracts []offer           `json:"contracts"`
	Notes     []string          `json:"notes"`
	Skipped   []skippedCluster  `json:"skipped,omitempty"`
}

// offer is a contract whose ID begins with its cluster's name and a slash, if the client file has several.
type offer struct {
	protocol.Contract
	Cluster  string `json:"cluster"`
	Currency string `json:"currency,omitempty"`
}

type skippedCluster struct {
	Cluster string `json:"cluster"`
	Cause   string `json:"cause"`
}

func offersOf(quote *protocol.Quote, cluster string, prefixed bool) offers {
	all := offers{
		Name: quote.Name, Owner: quote.Owner, Expires: quote.Expires, Minimise: quote.Minimise, Notes: quote.Notes,
	}
	for _, contract := range quote.Contracts {
		if prefixed {
			contract.ID = protocol.ContractID(cluster) + "/" + contract.ID
		}
		all.Contracts = append(all.Contracts, offer{Contract: contract, Cluster: cluster, Currency: quote.Currency})
	}
	return all
}

func showOffers(out *console.Table, all *offers) {
	out.Row("CONTRACT", "KIND", "START", "END", "SIZE", "HOSTS", "ENERGY", "COST", "CO2", "SAVING")
	spare := []string{"HOSTS", "END"}
	if all.Minimise != protocol.LeastCarbon {
		spare = append(spare, "CO2")
	}
	if all.Minimise != protocol.LeastCost {
		spare = append(spare, "COST")
	}
	out.Optional(append(spare, "ENERGY")...)
	// Offers are there to be compared, so if one is in kWh, all are.
	inKWh := slices.ContainsFunc(all.Contracts, func(o offer) bool { return o.Energy.ShownInKWh() })
	for i := range all.Contracts {
		o := &all.Contracts[i]
		kind, cost, co2, saving := string(o.Kind), console.Blank, console.Blank, console.Blank
		energy := o.Energy.String()
		if inKWh {
			energy = fmt.Sprintf("%.3f kWh", o.Energy.KWh())
		}
		if o.Best {
			kind += " (best)"
		}
		if o.Cost != nil {
			cost = strings.TrimSpace(o.Cost.String() + " " + o.Currency)
		}
		if o.CO2 != nil {
			co2 = o.CO2.String()
		}
		if o.Kind != protocol.ContractNow {
			saving = jobclient.DescribeSaving(&o.Contract)
		}
		out.Row(o.ID, kind, console.Time(o.Start), console.Time(o.End), jobclient.ContractSize(&o.Contract),
			console.Abridge(o.Hosts), energy, cost, co2,
			saving)
	}
	for _, note := range all.Notes {
		out.Line("note: %s", note)
	}
}

func suggestAccept(cmd *cobra.Command, all *offers) {
	if at := slices.IndexFunc(all.Contracts, func(o offer) bool { return o.Best }); at >= 0 && !console.WantsJSON(cmd) {
		console.Progress(cmd, `book one by %s, as with "hepor accept %s"`, all.Expires.Local().Format(time.TimeOnly),
			all.Contracts[at].ID)
	}
}
