package agent_test

import (
	"testing"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestATaskNeverTakesAClientThatLeftAtOnceForEmptyInput(t *testing.T) {
	m := running(t)
	serve(m.leader, wire.TopicInput, func(protocol.InputPosition) wire.InputReply {
		return wire.InputReply{Error: protocol.Conflict.Errorf("gone")}
	})
	spec := shell("wc -c")
	spec.Attach = &protocol.Attach{Stdin: true}
	if got := m.finished(m.place(spec)); got.Outcome != protocol.Stopped || got.stdout != "" {
		t.Errorf("with none of a pipe: %+v", got)
	}
}

func TestATaskNeverTakesTheLossOfItsClientForTheEndOfItsData(t *testing.T) {
	m := running(t)
	// The client sends one chunk, and is then gone.
	serve(m.leader, wire.TopicInput, func(at protocol.InputPosition) wire.InputReply {
		if at.Offset > 0 {
			return wire.InputReply{Error: protocol.Conflict.Errorf("gone")}
		}
		return wire.InputReply{Chunk: &protocol.InputChunk{InputPosition: at, Data: []byte("abc")}}
	})
	spec := shell("wc -c")
	spec.Attach = &protocol.Attach{Stdin: true}
	if got := m.finished(m.place(spec)); got.Outcome != protocol.Stopped || got.stdout != "" {
		t.Errorf("with part of a pipe: %+v", got)
	}
	spec.Attach = &protocol.Attach{Stdin: true, Terminal: true}
	if got := m.finished(m.place(spec)); !got.Succeeded() || got.stdout != "3\n" || got.Streams.Stdin {
		t.Errorf("with a terminal that has hung up: %+v", got)
	}
}
