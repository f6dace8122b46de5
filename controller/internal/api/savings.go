package api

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
	off, saved, advised tally
}

// unsettledOf is accountOf's addition to an account, with its bills, as far as it lies after since.
func unsettledOf(host *state.Host, view core.View, since time.Time) unsettled {
	now := view.Now()
	gap := max(min(now.Time.Sub(host.Energy.Settled), now.Wall().Sub(since)), 0)
	settled, current := &host.Energy, accountOf(host, state.Moment{Time: host.Energy.Settled.Add(gap)})
	estimated := func(amount protocol.Millijoules) tally {
		var bill tariff.Bill
		if amount != 0 {
			bill = view.State().Tariff.Bill(protocol.Energy{Total: amount, Estimated: amount}, now.Wall().Add(-gap), now.Wall())
		}
		return saving(amount, bill)
	}
	return unsettled{
		off:   estimated(current.Off.Total - settled.Off.Total),
		saved: estimated(current.Saved - settled.Saved), advised: estimated(current.Advised - settled.Advised),
	}
}

func savingsOf(view core.View) protocol.Savings {
	var used, saved, advised tally
	for _, host := range view.State().Hosts {
		account, since := &host.Energy, unsettledOf(host, view, time.Time{})
		used.add(tallyOf(account.Total(), account.Bill))
		used.add(since.off)
		saved.add(saving(account.Saved, account.SavedBill))
		saved.add(since.saved)
		advised.add(saving(account.Advised, account.AdvisedBill))
		advised.add(since.advised)
	}
	return protocol.Savings{
		Currency: view.State().Tariff.Currency, Baseline: baseline,
		Used: used.amounts(), Saved: saved.amounts(), Advised: advised.amounts(),
	}
}

func (s *Server) savings(c call, _ *struct{}) (*body[protocol.Savings], error) {
	var savings protocol.Savings
	err := s.core.Read(c, func(view core.View) { savings = savingsOf(view) })
	return answer(savings, err)
}
