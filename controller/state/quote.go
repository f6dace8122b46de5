package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Quote is the contracts that were offered for a job. It reserves no capacity.
type Quote struct {
	ID protocol.QuoteID `json:"id"`
	Submission
	Made   Moment   `json:"made"`
	Offers []Terms  `json:"offers"`
	Notes  []string `json:"notes,omitempty"`
	// Job is set once an offer has been accepted, and Taken is that offer's index.
	Job   protocol.JobID `json:"job,omitempty"`
	Taken int            `json:"taken,omitempty"`
}

// Open reports whether q can still be accepted.
func (q *Quote) Open(now Time) bool { return q.Job == 0 && now.Sub(q.Made.Time) <= QuoteLife }

// Quote returns the quote with this ID, or nil.
func (c *Contracts) Quote(id protocol.QuoteID) *Quote {
	if at := slices.IndexFunc(c.Quotes, func(q *Quote) bool { return q.ID == id }); at >= 0 {
		return c.Quotes[at]
	}
	return nil
}

// AddQuote keeps a quote for its owner to accept.
type AddQuote struct {
	Quote Quote `json:"quote"`
}

// Accept submits a quoted job together with its booking, or does neither.
type Accept struct {
	Quote protocol.QuoteID `json:"quote"`
	// Offer is an index of the quote's Offers.
	Offer int `json:"offer"`
	// Submit and Terms are filled in by the engine. The terms are the offer's, begun later if their start has passed.
	Submit Submit `json:"submit"`
	Terms  Terms  `json:"terms"`
}

func (c *AddQuote) apply(s *State) *protocol.Error {
	if s.Contracts.Quote(c.Quote.ID) != nil {
		return protocol.Unavailable.Errorf("the quote ID %s is taken; try again", c.Quote.ID)
	}
	added := c.Quote
	added.Made = s.Clock
	var kept []*Quote
	var size protocol.Bytes
	own := 0
	for _, q := range slices.Backward(append(s.Contracts.Quotes, &added)) {
		if q.Owner == added.Owner {
			own++
			if own > maxQuotesEach {
				continue
			}
		}
		size += q.Spec.Size() + protocol.Bytes(len(q.SealedEnv))
		if len(kept) == maxQuotes || size > maxQuoteBytes || s.Clock.Time.Sub(q.Made.Time) > quoteRetention {
			break
		}
		kept = append(kept, q)
	}
	slices.Reverse(kept)
	s.Contracts.Quotes = kept
	return nil
}

// Offered returns the quote that c accepts from, or why it cannot. The code Conflict means that it is stale.
func (c *Accept) Offered(s *State, now Time) (*Quote, *protocol.Error) {
	switch q := s.Contracts.Quote(c.Quote); {
	case q == nil || c.Offer < 0 || c.Offer >= len(q.Offers):
		return nil, protocol.NotFound.Errorf(`there is no such offer, or it is long past; ask again with "hepor quote"`)
	case q.Job != 0 && q.Taken != c.Offer:
		return nil, protocol.Invalid.Errorf("another contract of that quote has been accepted, as job %d", q.Job)
	case q.Job == 0 && !q.Open(now):
		return nil, protocol.Conflict.Errorf("it expired %s ago",
			protocol.Duration(now.Sub(q.Made.Time)-QuoteLife).About())
	default:
		return q, nil
	}
}

func (c *Accept) apply(s *State) *protocol.Error {
	q, err := c.Offered(s, s.Clock.Time)
	if err != nil {
		return err
	}
	if q.Job != 0 { // the request is a repeat, as after an election
		s.result.job = q.Job
		return nil
	}
	if err := s.checkSlot(c.Terms.Slot); err != nil {
		return err
	}
	if err := c.Submit.apply(s); err != nil {
		return err
	}
	q.Job, q.Taken, q.SealedEnv = c.Submit.ID, c.Offer, nil
	if job := s.Jobs[q.Job]; job != nil { // a dependency that can never be met ends it at once
		job.Contract = &Contract{Terms: c.Terms}
		s.changeCalendars(c.Terms.Slot, Calendar.Plus)
	}
	return nil
}
