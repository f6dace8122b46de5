// Policy replays a log under a policy of its own, beside two that Hepor has built in.
//
// It uses only exported packages, so it can be copied into another module:
//
//	go run . FLEET TRACE
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/replay"
	"github.com/heporcloud/hepor/simhost/trace"
)

// bestFit packs jobs tightly, and lets hosts idle for longer in office hours.
var bestFit = replay.Policy{
	Name: "best-fit",
	Place: func(_ replay.Job, hosts []*replay.Host) []*replay.Host {
		slices.SortStableFunc(hosts, func(a, b *replay.Host) int {
			return cmp.Or(cmp.Compare(timeUntilOn(a), timeUntilOn(b)), cmp.Compare(a.Free.CPU, b.Free.CPU))
		})
		return hosts
	},
	Sleep: func(_ *replay.Host, now time.Time) time.Duration {
		if hour := now.Hour(); hour >= 8 && hour < 18 {
			return 20 * time.Minute
		}
		return time.Minute
	},
}

func timeUntilOn(host *replay.Host) protocol.Duration {
	if host.Power == protocol.PowerOn {
		return 0
	}
	return host.Model.Boot.Time
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: policy FLEET TRACE")
	}
	if err := compare(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func compare(fleetFile, traceFile string) error {
	hosts, err := fleet.Load(fleetFile)
	if err != nil {
		return err
	}
	jobs, err := trace.Open(traceFile, trace.Options{})
	if err != nil {
		return err
	}
	slurm, err := replay.Named("idle-timeout")
	if err != nil {
		return err
	}
	hepor := replay.Policy{} // a hook that is nil leaves its choice to Hepor
	for _, policy := range []replay.Policy{bestFit, slurm, hepor} {
		summary, err := replay.Run(context.Background(), replay.Options{Fleet: hosts, Trace: jobs, Policy: policy})
		if err != nil {
			return err
		}
		fmt.Printf("%-12s %12.3f kWh %8.0f s mean turnaround %6d boots\n",
			summary.Policy, summary.EnergyKWh, summary.MeanTurnaround.Std().Seconds(), summary.Boots)
	}
	return nil
}
