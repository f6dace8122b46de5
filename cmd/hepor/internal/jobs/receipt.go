package jobs

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newReceiptCommand() *cobra.Command {
	return withJobIDs(console.WithJSON(&cobra.Command{
		Use:   "receipt ID",
		Short: "Show the energy, cost and CO2 of a job",
		Long: "Receipt shows a job's share of its hosts' energy, over all its attempts. It is marked measured if a meter\n" +
			"saw at least 95% of it. While the job runs, it is brought up to date every five minutes. Cost and CO2\n" +
			"are at the rates of the time when the energy was drawn, and estimated also where those were forecast.",
		Example: "  hepor receipt 12",
		Args:    cobra.ExactArgs(1),
	}), func(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) error {
		receipt, err := c.Receipt(cmd.Context(), ids[0])
		if err != nil {
			return err
		}
		return console.Report(cmd, receipt, func(out *console.Table) { showReceipt(out, &receipt) })
	})
}

func showReceipt(out *console.Table, receipt *protocol.Receipt) {
	energy := fmt.Sprintf("%v, %s", receipt.Energy, receipt.Source)
	if receipt.Emulated {
		energy += ", on emulated hosts"
	}
	if !receipt.State.Ended() {
		energy += ", so far"
	}
	out.Row("job:", fmt.Sprintf("%d, %s, of %s", receipt.ID, receipt.Name, receipt.Owner))
	out.Row("state:", receipt.State)
	out.Row("energy:", energy)
	if cost := receipt.Cost; cost != nil {
		amount := strings.TrimSpace(cost.String() + " " + receipt.Currency)
		out.Row("cost:", formatCharge(amount, receipt.CostSource, receipt.WithoutCost))
	}
	if co2 := receipt.CO2; co2 != nil {
		out.Row("CO2:", formatCharge(co2.String(), receipt.CO2Source, receipt.WithoutCO2))
	}
	out.Row("runtime:", receipt.Runtime.About())
	out.Row("CPU time:", receipt.CPUTime.About())
	out.Row("peak memory:", console.OrBlank(receipt.PeakMemory))
	showTaskSizes(out, receipt.Sizes)
	if receipt.Moves > 0 {
		out.Row("moves:", receipt.Moves)
	}
	for _, share := range receipt.Hosts {
		attempts := english.Plural(share.Attempts, "attempt", "")
		out.Row(fmt.Sprintf("on %s:", share.Host), fmt.Sprintf("%v in %s", share.Energy, attempts))
	}
	showPromise(out, receipt)
}

func formatCharge(amount string, source protocol.EnergySource, without protocol.Joules) string {
	if without > 0 {
		return fmt.Sprintf("%s, %s, leaving out %v that was drawn with no tariff", amount, source, without)
	}
	return fmt.Sprintf("%s, %s", amount, source)
}
