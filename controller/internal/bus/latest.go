package bus

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Listen hands each agent's messages on a topic to handle, in order, with their size, until ctx ends. Each message must
// be complete in itself, because one that still waits when the next arrives is dropped unread. So a controller that
// falls behind has less to do, and no host waits behind another's flood.
func Listen[T any](
	ctx context.Context, b *Bus, topic wire.Topic, handle func(protocol.HostName, *T, protocol.Bytes),
) error {
	waiting := newLatest()
	err := b.subscribe(ctx, topic, func(host protocol.HostName, raw *nats.Msg) {
		if !waiting.put(host, raw) {
			b.authenticator.options.Lost()
		}
	})
	if err != nil {
		return err
	}
	go func() {
		for host, raw := waiting.take(ctx); raw != nil; host, raw = waiting.take(ctx) {
			if message := new(T); b.decode(topic, raw, message) {
				handle(host, message, protocol.Bytes(len(raw.Data)))
			}
		}
	}()
	return nil
}

// latest holds each host's newest message, in the order in which the hosts began to wait.
type latest struct {
	filled chan struct{}

	mu       sync.Mutex
	order    []protocol.HostName
	messages map[protocol.HostName]*nats.Msg
	size     int
	// overflowed is set from a dropped message until all that waited have been taken.
	overflowed bool
}

func newLatest() *latest {
	return &latest{filled: make(chan struct{}, 1), messages: map[protocol.HostName]*nats.Msg{}}
}

// put stores a message unless the queue is full. It returns false only for the first that is dropped since the queue
// was last empty.
func (l *latest) put(host protocol.HostName, raw *nats.Msg) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size > int(maxPendingBytes) {
		known := l.overflowed
		l.overflowed = true
		return known
	}
	if old := l.messages[host]; old != nil {
		l.size -= len(old.Data)
	} else {
		l.order = append(l.order, host)
	}
	l.messages[host], l.size = raw, l.size+len(raw.Data)
	select {
	case l.filled <- struct{}{}:
	default:
	}
	return true
}

// take waits for a message. It returns nil once ctx has ended.
func (l *latest) take(ctx context.Context) (protocol.HostName, *nats.Msg) {
	for ctx.Err() == nil {
		if host, raw := l.first(); raw != nil {
			return host, raw
		}
		select {
		case <-l.filled:
		case <-ctx.Done():
		}
	}
	return "", nil
}

func (l *latest) first() (host protocol.HostName, raw *nats.Msg) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.order) == 0 {
		l.overflowed = false
		return "", nil
	}
	host, l.order = l.order[0], l.order[1:]
	raw = l.messages[host]
	delete(l.messages, host)
	l.size -= len(raw.Data)
	return host, raw
}
