package bus

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/protocol"
)

func TestANewerMessageTakesThePlaceOfOneThatWaits(t *testing.T) {
	l := newLatest()
	for _, text := range []string{"a1", "b1", "a2"} {
		l.put(protocol.HostName(text[:1]), &nats.Msg{Data: []byte(text)})
	}
	var got string
	for _, raw := l.first(); raw != nil; _, raw = l.first() {
		got += string(raw.Data)
	}
	if got != "a2b1" || l.size != 0 {
		t.Errorf("took %q, and %d bytes are left", got, l.size)
	}
}

func TestALossIsToldOnceASpell(t *testing.T) {
	l := newLatest()
	huge := &nats.Msg{Data: make([]byte, maxPendingBytes+1)}
	for range 2 {
		if !l.put("a", huge) || l.put("b", huge) || !l.put("c", huge) {
			t.Error("the first message that found no room was not the one to be told of")
		}
		host, _ := l.take(t.Context())
		if next, _ := l.first(); host != "a" || next != "" {
			t.Errorf("%q and %q waited", host, next)
		}
	}
}
