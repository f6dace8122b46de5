package jobs

import (
	"fmt"
	"time"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

// showBooking adds a job's contract to its explanation.
func showBooking(out *console.Table, booking *protocol.Booking) {
	if booking == nil {
		return
	}
	out.Row("promised:", jobclient.DescribeBooking(booking))
	if promise := booking.Promised; promise != nil && !booking.BookedStart.IsZero() &&
		(booking.BookedStart.Sub(promise.Start).Abs() > time.Second ||
			console.Join(booking.BookedHosts) != console.Join(promise.Hosts)) {
		out.Row("now booked:", fmt.Sprintf("for %s, on %s", console.Time(booking.BookedStart),
			console.Abridge(booking.BookedHosts)))
	}
	if booking.Promised != nil && booking.Change != "" {
		out.Row("placed again:", booking.Change)
	}
}

// showPromise ends a receipt with what the job's contract promised, beside what has happened.
func showPromise(out *console.Table, receipt *protocol.Receipt) {
	booking := receipt.Contract
	if booking == nil {
		return
	}
	promise := booking.Promised
	if promise == nil {
		out.Row("contract:", "none could be had: "+booking.Change)
		return
	}
	out.Row("contract:", fmt.Sprintf("%s, with %s", promise.Kind, jobclient.ContractSize(promise)))
	if booking.Change != "" {
		out.Row("placed again:", booking.Change)
	}
	out.Line("")
	out.Row("", "PROMISED", "HAPPENED", "DIFFERENCE")
	out.Row("start", console.Time(promise.Start), console.Time(booking.Started),
		formatLateness(promise.Start, booking.Started))
	out.Row("end", console.Time(promise.End), console.Time(booking.Ended), formatLateness(promise.End, booking.Ended))
	ended := receipt.State.Ended()
	showAgainstPromise(out, "energy", &promise.Energy, &receipt.Energy, ended)
	showAgainstPromise(out, "cost", promise.Cost, receipt.Cost, ended)
	showAgainstPromise(out, "CO2", promise.CO2, receipt.CO2, ended)
}

func formatLateness(promised, happened time.Time) string {
	switch late := happened.Sub(promised); {
	case happened.IsZero():
		return console.Blank
	case late.Abs() < time.Second:
		return "on time"
	case late < 0:
		return console.Duration(-late) + " early"
	default:
		return console.Duration(late) + " late"
	}
}

func showAgainstPromise[T ~float64](out *console.Table, label string, promised, happened *T, final bool) {
	switch {
	case promised == nil:
	case happened == nil:
		out.Row(label, *promised, console.Blank, console.Blank)
	case !final || *promised == 0:
		out.Row(label, *promised, *happened, console.Blank)
	default:
		more := float64(*happened-*promised) / float64(max(*promised, -*promised))
		out.Row(label, *promised, *happened, fmt.Sprintf("%+.0f%%", 100*more))
	}
}
