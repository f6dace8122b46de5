package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/when"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

func init() { registerJobFeature(addContractFlags, showFlexibility) }

func addContractFlags(j jobFlags) {
	j.key("flexible", "duration", "let the start be delayed by up to this long, such as 6h, to save energy")
	j.add("deadline", "time", "let the job be delayed as long as it should end by this time: "+when.Examples,
		func(f *protocol.JobFile, text string) error {
			f.DeadlineAt = text
			_, err := when.Next(text, time.Now())
			return err
		})
	minimise := func(f *protocol.JobFile, text string) error { f.Minimise = protocol.Goal(text); return nil }
	j.add("minimise", "goal", "what to save: energy, cost or carbon, or balance for a short delay too", minimise)
	j.add("minimize", "goal", "", minimise)
	j.cmd.Flags().Lookup("minimize").Hidden = true
	j.key("contract", "kind", "the contract to take: now, delayed, resized or best (default best)")
	j.key("duration", "duration", "how long the job takes, on cores of 2.4 GHz; unlike --estimate it is believed")
	j.add("durations", "list", "how long it takes with other numbers of cores, such as 4=1h,8=35m",
		func(f *protocol.JobFile, text string) error {
			return yamlfile.Set(f, "durations", "{"+strings.ReplaceAll(text, "=", ": ")+"}")
		})
	j.key("serial", "share", "the work that more cores do not speed up, such as 5%; lets a contract halve or double them")
}

func showFlexibility(out *sheet, spec *protocol.JobSpec) {
	wish := spec.Flexibility
	if wish == nil {
		return
	}
	var durations []string
	for _, sized := range wish.Durations {
		durations = append(durations, fmt.Sprintf("%v with %v", sized.Duration, protocol.Resources{CPU: sized.Cores}))
	}
	serial := blank
	if wish.Serial != nil {
		serial = fmt.Sprintf("%.4g%%", 100**wish.Serial)
	}
	out.rowsIfSet([][2]string{
		{"flexible:", orBlank(wish.Window)}, {"deadline:", clock(wish.Deadline)}, {"minimise:", orBlank(wish.Minimise)},
		{"contract:", orBlank(wish.Contract)}, {"durations:", joined(durations)}, {"serial:", serial},
	})
}

// tellContract says on stderr what contract a job that has just been submitted has got. It gives up quietly, for the
// job stands either way.
func tellContract(cmd *cobra.Command, c *client.Client, spec *protocol.JobSpec, id protocol.JobID) {
	if !spec.Flexible() || spec.Hold || !spec.Begin.IsZero() || !spec.After.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		job, err := c.Job(ctx, id)
		if err != nil || job.Contract == nil && job.State != protocol.Pending {
			return
		}
		if job.Contract != nil {
			progress(cmd, "job %d: %s", id, bookingWords(job.Contract))
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func bookingWords(booking *protocol.Booking) string {
	promise := booking.Promised
	if promise == nil {
		return "no contract could be had, so it starts as soon as it can: " + booking.Change
	}
	words := fmt.Sprintf("%s, from %s until %s, with %s on %s", promise.Kind, clock(promise.Start), clock(promise.End),
		contractSize(promise), abridged(promise.Hosts))
	if promise.Kind == protocol.ContractNow {
		return words
	}
	return words + "; saving " + savingWords(promise)
}

func contractSize(contract *protocol.Contract) string {
	size := protocol.Resources{CPU: contract.Cores}.String()
	if contract.Tasks > 1 {
		return fmt.Sprintf("%d x %s", contract.Tasks, size)
	}
	return size
}

func savingWords(contract *protocol.Contract) string {
	words := []string{fmt.Sprintf("%.0f%% energy", contract.Saving.Energy)}
	if contract.Cost != nil {
		words = append(words, fmt.Sprintf("%.0f%% cost", contract.Saving.Cost))
	}
	if contract.CO2 != nil {
		words = append(words, fmt.Sprintf("%.0f%% CO2", contract.Saving.CO2))
	}
	return joined(words)
}

// showBooking adds a job's contract to its explanation.
func showBooking(out *sheet, booking *protocol.Booking) {
	if booking == nil {
		return
	}
	out.row("promised:", bookingWords(booking))
	if promise := booking.Promised; promise != nil && !booking.BookedStart.IsZero() &&
		(booking.BookedStart.Sub(promise.Start).Abs() > time.Second || joined(booking.BookedHosts) != joined(promise.Hosts)) {
		out.row("now booked:", fmt.Sprintf("for %s, on %s", clock(booking.BookedStart), abridged(booking.BookedHosts)))
	}
	if booking.Promised != nil && booking.Change != "" {
		out.row("placed again:", booking.Change)
	}
}

// showPromise ends a receipt with what the job's contract promised, beside what has happened.
func showPromise(out *sheet, receipt *protocol.Receipt) {
	booking := receipt.Contract
	if booking == nil {
		return
	}
	promise := booking.Promised
	if promise == nil {
		out.row("contract:", "none could be had: "+booking.Change)
		return
	}
	out.row("contract:", fmt.Sprintf("%s, with %s", promise.Kind, contractSize(promise)))
	if booking.Change != "" {
		out.row("placed again:", booking.Change)
	}
	out.line("")
	out.row("", "PROMISED", "HAPPENED", "DIFFERENCE")
	out.row("start", clock(promise.Start), clock(booking.Started), lateWords(promise.Start, booking.Started))
	out.row("end", clock(promise.End), clock(booking.Ended), lateWords(promise.End, booking.Ended))
	ended := receipt.State.Ended()
	showAgainstPromise(out, "energy", &promise.Energy, &receipt.Energy, ended)
	showAgainstPromise(out, "cost", promise.Cost, receipt.Cost, ended)
	showAgainstPromise(out, "CO2", promise.CO2, receipt.CO2, ended)
}

func lateWords(promised, happened time.Time) string {
	switch late := happened.Sub(promised); {
	case happened.IsZero():
		return blank
	case late.Abs() < time.Second:
		return "on time"
	case late < 0:
		return about(-late) + " early"
	default:
		return about(late) + " late"
	}
}

func showAgainstPromise[T ~float64](out *sheet, label string, promised, happened *T, final bool) {
	switch {
	case promised == nil:
	case happened == nil:
		out.row(label, *promised, blank, blank)
	case !final || *promised == 0:
		out.row(label, *promised, *happened, blank)
	default:
		more := float64(*happened-*promised) / float64(max(*promised, -*promised))
		out.row(label, *promised, *happened, fmt.Sprintf("%+.0f%%", 100*more))
	}
}
