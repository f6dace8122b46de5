package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, "receipt", newReceiptCommand) }

func newReceiptCommand() *cobra.Command {
	return aboutJobs(reporting(&cobra.Command{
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
		return report(cmd, receipt, func(out *sheet) { showReceipt(out, &receipt) })
	})
}

func showReceipt(out *sheet, receipt *protocol.Receipt) {
	energy := fmt.Sprintf("%v, %s", receipt.Energy, receipt.Source)
	if receipt.Emulated {
		energy += ", on emulated hosts"
	}
	if !receipt.State.Ended() {
		energy += ", so far"
	}
	out.row("job:", fmt.Sprintf("%d, %s, of %s", receipt.ID, receipt.Name, receipt.Owner))
	out.row("state:", receipt.State)
	out.row("energy:", energy)
	if cost := receipt.Cost; cost != nil {
		amount := strings.TrimSpace(cost.String() + " " + receipt.Currency)
		out.row("cost:", charge(amount, receipt.CostSource, receipt.WithoutCost))
	}
	if co2 := receipt.CO2; co2 != nil {
		out.row("CO2:", charge(co2.String(), receipt.CO2Source, receipt.WithoutCO2))
	}
	out.row("runtime:", receipt.Runtime.About())
	out.row("CPU time:", receipt.CPUTime.About())
	out.row("peak memory:", orBlank(receipt.PeakMemory))
	showTaskSizes(out, receipt.Sizes)
	if receipt.Moves > 0 {
		out.row("moves:", receipt.Moves)
	}
	for _, share := range receipt.Hosts {
		attempts := english.Plural(share.Attempts, "attempt", "")
		out.row(fmt.Sprintf("on %s:", share.Host), fmt.Sprintf("%v in %s", share.Energy, attempts))
	}
	showPromise(out, receipt)
}

func charge(amount string, source protocol.EnergySource, without protocol.Joules) string {
	if without > 0 {
		return fmt.Sprintf("%s, %s, leaving out %v that was drawn with no tariff", amount, source, without)
	}
	return fmt.Sprintf("%s, %s", amount, source)
}
