package controller

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	maxAlerts      = 1024
	webhookTimeout = 10 * time.Second
	webhookTries   = 3
)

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
		default: // it is in history all the same
		}
	}
}

func (n *node) postAlerts(ctx context.Context, alerts <-chan protocol.Event) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-alerts:
			err := postAlert(ctx, n.config.Webhook, event)
			for try := 1; err != nil && try < webhookTries && pause(ctx, time.Duration(try)*time.Second); try++ {
				err = postAlert(ctx, n.config.Webhook, event)
			}
			if err != nil {
				n.config.Log.Warn("the webhook did not take an alert", "error", err)
			}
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
	if response.StatusCode >= http.StatusMultipleChoices {
		return errors.New(response.Status)
	}
	return nil
}
