package controller

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	maxAlerts      = 1024
	webhookTimeout = 10 * time.Second
	// alertLifetime is how long an alert is worth posting.
	alertLifetime = 24 * time.Hour
	slowestRetry  = time.Minute
)

// errRejected means that the webhook would not take this alert however often it were sent.
var errRejected = errors.New("it rejects the alert")

// alert is the body of a webhook. Chat services show its text.
type alert struct {
	protocol.Event
	Text string `json:"text"`
}

// Alert implements owner.Effects.
func (t *term) Alert(event protocol.Event) {
	t.node.config.Log.Warn("alert", "message", event.Message)
	if t.node.config.Webhook != "" {
		select {
		case t.alerts <- event:
		default: // postAlerts reads them from history
		}
	}
}

// postAlerts posts each alert in history at least once, from where the last leader left off. The channel only wakes it.
func (n *node) postAlerts(ctx context.Context, raised <-chan protocol.Event) {
	query := core.EventQuery{Kinds: []protocol.EventKind{protocol.EventAlert}}
	begun := time.Now().Add(-time.Minute)
	if n.config.Webhook == "" || n.Peek(ctx, func(s *state.State) { query.After = s.AlertsPosted }) != nil {
		return
	}
	for {
		if query.Since = time.Now().Add(-alertLifetime); query.After == 0 { // a webhook that is new gets no backlog
			query.Since = begun
		}
		alerts, err := n.Events(query)
		if err != nil {
			n.config.Log.Warn("could not read the alerts for the webhook", "error", err)
		}
		for _, event := range slices.Backward(alerts) {
			if n.deliverAlert(ctx, event.Event); ctx.Err() != nil {
				return
			}
			query.After = event.Serial
			_, _ = n.Do(ctx, "", &state.MarkAlertsPosted{Serial: event.Serial}) // or the next leader posts it again
		}
		select {
		case <-ctx.Done():
			return
		case <-raised:
			for range len(raised) {
				<-raised
			}
		}
	}
}

// deliverAlert returns once the webhook has taken or rejected an alert, or that has expired.
func (n *node) deliverAlert(ctx context.Context, event protocol.Event) {
	for wait := time.Second; ; wait = min(2*wait, slowestRetry) {
		err := postAlert(ctx, n.config.Webhook, event)
		if err == nil || ctx.Err() != nil {
			return
		}
		n.config.Log.Warn("the webhook did not take an alert", "error", err)
		if errors.Is(err, errRejected) || time.Since(event.Time) > alertLifetime || !pause(ctx, wait) {
			return
		}
	}
}

func postAlert(ctx context.Context, to string, event protocol.Event) error {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	body, err := json.Marshal(alert{Event: event, Text: "hepor: " + event.Message})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // the URL often is the secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices:
		return nil
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return errors.New(response.Status)
	default:
		return fmt.Errorf("%w: %s", errRejected, response.Status)
	}
}
