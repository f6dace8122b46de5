package bus

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// Bounds on one topic's messages that wait for their handler. Past them Options.Lost is told.
	maxPendingMessages = 65_536
	maxPendingBytes    = 128 * protocol.MiB
	// maxAnswering bounds the requests of one topic that are served at once.
	maxAnswering = 64
	// maxStats bounds what is kept of each host.
	maxStats = protocol.MiB
)

// Send publishes a message for a host's agent. Like any on the bus, it may be lost.
func Send[T any](b *Bus, topic wire.Topic, host protocol.HostName, message T) error {
	return publish(b, topic.To(host), message)
}

func publish[T any](b *Bus, subject string, message T) error {
	data, err := json.Marshal(message)
	if err == nil {
		err = b.conn.Publish(subject, data)
	}
	if err != nil {
		b.log.Warnf("cannot send on %s: %v", subject, err)
	}
	return err
}

func (b *Bus) subscribe(ctx context.Context, topic wire.Topic, handle func(protocol.HostName, *nats.Msg)) error {
	subscription, err := b.conn.Subscribe(topic.From("*"), func(raw *nats.Msg) {
		host := wire.Sender(raw.Subject)
		if _, enrolled := b.authenticator.options.Enrolled(host); enrolled && ctx.Err() == nil {
			handle(host, raw)
		}
	})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() }) // fails only on a closed bus
	return subscription.SetPendingLimits(maxPendingMessages, int(maxPendingBytes))
}

func (b *Bus) decode(topic wire.Topic, raw *nats.Msg, message any) bool {
	if topic == wire.TopicStats && len(raw.Data) > int(maxStats) {
		b.log.Warnf("ignored %s, which is over the limit of %v", raw.Subject, maxStats)
		return false
	}
	// A later version may not decode, and is then still the better explanation.
	err := json.Unmarshal(raw.Data, message)
	var version int
	switch message := message.(type) {
	case *wire.Report:
		version = message.Version
	case *protocol.Stats:
		version = message.Version
	}
	switch {
	case version > wire.Version:
		b.log.Warnf("ignored %s, which has version %d; upgrade the controllers first", raw.Subject, version)
	case err != nil:
		b.log.Warnf("ignored %s, which is malformed: %v", raw.Subject, err)
	default:
		_ = protocol.ClampRanges(&message) // to ignore a report for one figure would lose the results in it
		return true
	}
	return false
}

// Answer serves agents' requests on a topic until ctx ends. It ignores one whose reply would go anywhere but to the
// sender's own inbox, since the server lets a client name any subject for that.
func Answer[Q, A any](
	ctx context.Context, b *Bus, topic wire.Topic, answer func(context.Context, protocol.HostName, Q) A,
) error {
	slots := make(chan struct{}, maxAnswering)
	return b.subscribe(ctx, topic, func(host protocol.HostName, raw *nats.Msg) {
		request := new(Q)
		if !b.decode(topic, raw, request) {
			return
		}
		if !strings.HasPrefix(raw.Reply, wire.TopicInbox.To(host)+".") {
			b.log.Warnf("ignored %s, whose reply would go to %q and not its own inbox", raw.Subject, raw.Reply)
			return
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			_ = publish(b, raw.Reply, answer(ctx, host, *request)) // the agent asks again
		}()
	})
}
