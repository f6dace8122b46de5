package accounting

import (
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

const baseline = "Always-on is the same work on the same hosts, with each host idling whenever it slept, booted or " +
	"shut down. The saving is estimated from the hosts' power curves, and leaves out what placement saved."

// unsettled is what a sleeping host, or one that advise mode would have asleep, has gained since its last settlement.
type unsettled struct {
	off, saved, advised total
}

// unsettledOf returns what HostEnergy adds to a host's settled counters, with its bills, counting only the time after
// since.
func unsettledOf(host *state.Host, view core.View, since time.Time) unsettled {
	now := view.Now()
	gap := max(min(now.Time.Sub(host.Energy.Settled), now.Wall().Sub(since)), 0)
	settled, current := &host.Energy, HostEnergy(host, state.Moment{Time: host.Energy.Settled.Add(gap)})
	estimated := func(amount protocol.Millijoules) total {
		var bill tariff.Bill
		if amount != 0 {
			bill = view.State().Tariff.Bill(protocol.Energy{Total: amount, Estimated: amount}, now.Wall().Add(-gap), now.Wall())
		}
		return estimatedTotal(amount, bill)
	}
	return unsettled{
		off:   estimated(current.Off.Total - settled.Off.Total),
		saved: estimated(current.Saved - settled.Saved), advised: estimated(current.Advised - settled.Advised),
	}
}

// Savings compares the energy that the present hosts have used so far with the always-on baseline.
func Savings(view core.View) protocol.Savings {
	var used, saved, advised total
	for _, host := range view.State().Hosts {
		account, since := &host.Energy, unsettledOf(host, view, time.Time{})
		used.add(totalOf(account.Total(), account.Bill))
		used.add(since.off)
		saved.add(estimatedTotal(account.Saved, account.SavedBill))
		saved.add(since.saved)
		advised.add(estimatedTotal(account.Advised, account.AdvisedBill))
		advised.add(since.advised)
	}
	return protocol.Savings{
		Currency: view.State().Tariff.Currency, Baseline: baseline,
		Used: used.amounts(), Saved: saved.amounts(), Advised: advised.amounts(),
	}
}
