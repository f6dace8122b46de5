package controller

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

const (
	webhookTimeout = 10 * time.Second
	// alertLifetime is how long an alert is worth posting.
	alertLifetime = 24 * time.Hour
)

var webhookRetries = backoff.Policy{First: time.Second, Max: time.Minute}

// errRejected means that the webhook would not take this alert however often it were sent.
var errRejected = errors.New("it rejects the alert")

// alert is the body of a webhook. Chat services show its text.
type alert struct {
	protocol.Event
	Text string `json:"text"`
}

// webhook logs alerts, and posts them to Config.Webhook.
type webhook struct {
	url     string
	replica core.Replica
	history core.History
	log     *slog.Logger
	// raised wakes run, which reads the alerts themselves from history.
	raised chan struct{}
}

func newWebhook(to string, replica core.Replica, history core.History, log *slog.Logger) *webhook {
	return &webhook{url: to, replica: replica, history: history, log: log, raised: make(chan struct{}, 1)}
}

// Alert implements loop.Effects.
func (w *webhook) Alert(event protocol.Event) {
	w.log.Warn("alert", "message", event.Message)
	select {
	case w.raised <- struct{}{}:
	default: // run has yet to see an earlier one
	}
}

// run posts each alert in history at least once, from where the last leader left off.
func (w *webhook) run(ctx context.Context) {
	query := core.EventQuery{Kinds: []protocol.EventKind{protocol.EventAlert}}
	begun := time.Now().Add(-time.Minute)
	if w.url == "" || w.replica.Peek(ctx, func(s *state.State) { query.After = s.AlertsPosted }) != nil {
		return
	}
	for {
		query.Since = time.Now().Add(-alertLifetime)
		if query.After == 0 { // a webhook that is new gets no backlog
			query.Since = begun
		}
		alerts, err := w.history.Events(query)
		if err != nil {
			w.log.Warn("could not read the alerts for the webhook", "error", err)
		}
		for _, event := range slices.Backward(alerts) {
			w.deliverAlert(ctx, event.Event)
			if ctx.Err() != nil {
				return
			}
			query.After = event.Serial
			_, _ = w.replica.Do(ctx, "", &state.MarkAlertsPosted{Serial: event.Serial}) // or the next leader posts it again
		}
		select {
		case <-ctx.Done():
			return
		case <-w.raised:
		}
	}
}

// deliverAlert returns once the webhook has taken or rejected an alert, or that has expired.
func (w *webhook) deliverAlert(ctx context.Context, event protocol.Event) {
	for range webhookRetries.Tries(ctx) {
		err := postAlert(ctx, w.url, event)
		if err == nil || ctx.Err() != nil {
			return
		}
		w.log.Warn("the webhook did not take an alert", "error", err)
		if errors.Is(err, errRejected) || time.Since(event.Time) > alertLifetime {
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
