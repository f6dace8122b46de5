package api

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// contractHandler makes quotes for flexible jobs, and accepts the contracts in them.
type contractHandler struct {
	core      core.Replica
	admission *admission
}

func (h *contractHandler) routes(r *router) {
	route(r, "POST /v1/quotes", protocol.RoleUser, "asking for a quote", h.quote)
	route(r, "GET /v1/quotes", protocol.RoleViewer, "listing open quotes", h.listQuotes)
	route(r, "POST /v1/contracts/{id}/accept", protocol.RoleUser, "accepting a contract", h.accept)
}

// checkFlexibility refuses a deadline that has passed, and a goal for which the cluster has no tariff.
func checkFlexibility(st *state.State, spec *protocol.JobSpec) error {
	switch flexibility := spec.Flexibility; {
	case flexibility == nil:
	case !flexibility.Deadline.IsZero() && !flexibility.Deadline.After(time.Now()):
		return protocol.Invalid.Errorf("deadline: %s has passed", flexibility.Deadline.Format(time.RFC3339))
	case flexibility.Minimise == protocol.LeastCost && !st.Tariff.Price.IsSet():
		return protocol.Invalid.Errorf(`minimise: the cluster knows no prices; an administrator sets them with ` +
			`"hepor tariff"`)
	case flexibility.Minimise == protocol.LeastCarbon && !st.Tariff.Carbon.IsSet():
		return protocol.Invalid.Errorf(`minimise: the cluster knows no carbon intensity; an administrator sets it with ` +
			`"hepor tariff"`)
	}
	return nil
}

func (h *contractHandler) quote(c call, in *body[protocol.JobSpec]) (*body[protocol.Quote], error) {
	spec := in.Body
	flexibility := *cmp.Or(spec.Flexibility, &protocol.Flexibility{})
	if !spec.Flexible() && flexibility.Window == 0 {
		flexibility.Window = protocol.DefaultWindow
	}
	flexibility.Minimise, spec.Flexibility = cmp.Or(flexibility.Minimise, protocol.Balance), &flexibility
	if spec.Hold || !spec.Begin.IsZero() || !spec.After.IsZero() {
		return nil, protocol.Invalid.Errorf("a job with after, begin or hold cannot be quoted, since its window has not " +
			"opened; submit it with flexible, and it gets its contract once it is free to start")
	}
	job, err := h.admission.admit(c, spec, "")
	if err != nil {
		return nil, err
	}
	return answer(h.offer(c, &job))
}

// offer has the engine compute a quote, and commits it.
func (h *contractHandler) offer(c call, job *state.Submission) (shown protocol.Quote, err error) {
	var quote state.Quote
	var refused *protocol.Error
	err = h.core.Read(c, func(view core.View) { quote, refused = view.Engine().Quote(job, view.Now()) })
	if err != nil {
		return shown, err
	} else if refused != nil {
		return shown, refused
	}
	id := protocol.QuoteID(strings.ToLower(rand.Text()[:8]))
	quote.ID = id
	for i := range quote.Offers {
		quote.Offers[i].Promise.ID = protocol.ContractID(fmt.Sprintf("%s-%d", id, i+1))
	}
	if _, err := h.core.Do(c, c.Name, &state.AddQuote{Quote: quote}); err != nil {
		return shown, err
	}
	err = h.core.Peek(c, func(st *state.State) {
		if kept := st.Contracts.Quote(id); kept != nil {
			shown = showQuote(st, kept)
		}
	})
	if err == nil && shown.ID == "" {
		err = protocol.TooMany.Errorf("newer quotes have pushed this one out; ask for fewer at once")
	}
	return shown, err
}

func showQuote(st *state.State, quote *state.Quote) protocol.Quote {
	shown := protocol.Quote{
		ID: quote.ID, Name: quote.Spec.Name, Owner: quote.Owner, Expires: quote.Made.Add(state.QuoteLife).Wall(),
		Minimise: quote.Spec.Flexibility.Minimise, Currency: st.Tariff.Currency, Notes: slices.Clone(quote.Notes),
	}
	for i := range quote.Offers {
		shown.Contracts = append(shown.Contracts, quote.Offers[i].Promise)
	}
	return shown
}

func (h *contractHandler) listQuotes(c call, _ *struct{}) (*body[[]protocol.Quote], error) {
	quotes := []protocol.Quote{}
	err := h.core.Read(c, func(view core.View) {
		for _, quote := range slices.Backward(view.State().Contracts.Quotes) {
			if quote.Open(view.Now().Time) && c.Controls(&quote.Submission) {
				quotes = append(quotes, showQuote(view.State(), quote))
			}
		}
	})
	return answer(quotes, err)
}

type acceptInput struct {
	ID string `path:"id" maxLength:"64"`
}

func (h *contractHandler) accept(c call, in *acceptInput) (*body[protocol.Acceptance], error) {
	id, number, _ := strings.Cut(strings.ToLower(in.ID), "-")
	offer, err := strconv.Atoi(number)
	if err != nil {
		return nil, protocol.Invalid.Errorf(`%q is not a contract; "hepor quotes" lists them, such as k3x5q2ab-2`, in.ID)
	}
	command := &state.Accept{Quote: protocol.QuoteID(id), Offer: offer - 1}
	var job state.Submission
	var refused error
	err = h.core.Peek(c, func(st *state.State) {
		switch quote := st.Contracts.Quote(command.Quote); {
		case quote == nil:
		case !c.Controls(&quote.Submission):
			refused = protocol.Forbidden.Errorf("the quote is %s's; only they or an administrator may accept it", quote.Owner)
		case quote.Job == 0:
			job = quote.Submission
			refused = cmp.Or(checkFlexibility(st, &job.Spec), h.admission.quota.admit(st, &job))
		}
	})
	err = cmp.Or(err, refused)
	if err != nil {
		return nil, err
	}
	outcome, err := h.core.Do(c, c.Name, command)
	stale, _ := errors.AsType[*protocol.Error](err)
	if stale != nil && stale.Code == protocol.Conflict && job.Owner != "" {
		return nil, h.requote(c, &job, stale)
	}
	return answer(protocol.Acceptance{Job: outcome.Job}, err)
}

// requote returns the refusal of a stale offer, with a fresh quote for the same job.
func (h *contractHandler) requote(c call, job *state.Submission, stale *protocol.Error) error {
	fresh, err := h.offer(c, job)
	if err != nil {
		return protocol.Conflict.Errorf("the offer is stale: %v; and there is no fresh quote: %v", stale, err)
	}
	refusal := protocol.Conflict.Errorf("the offer is stale: %v; choose from the fresh quote %s", stale, fresh.ID)
	refusal.Fresh = &fresh
	return refusal
}

// showContract returns nil for a job that has no contract.
func showContract(job *core.JobRecord) *protocol.Booking {
	contract := job.Contract
	if contract == nil {
		return nil
	}
	shown := &protocol.Booking{Change: contract.Change, Started: wall(job.Started), Ended: wall(job.Ended)}
	if contract.Promise.Kind != "" {
		shown.Promised, shown.StartBy = new(contract.Promise), job.Submitted.WallAt(contract.StartBy)
	}
	if slot := contract.Slot; slot != nil {
		shown.BookedStart, shown.BookedHosts = job.Submitted.WallAt(slot.Start), slot.Hosts()
	}
	return shown
}
