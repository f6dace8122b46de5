package api

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func TestIncompleteOutputHasItsCause(t *testing.T) {
	l := newTestCluster(t)
	notice := notices[protocol.LossHostDisk] + "5 bytes are missing here]\n"
	counted := func(size int) *protocol.Streams { return &protocol.Streams{Stdout: protocol.Bytes(size)} }
	for name, c := range map[string]struct {
		stored  string
		outcome protocol.Outcome
		streams *protocol.Streams
		want    protocol.LossCause
	}{
		"whole":                    {"abc", protocol.Exited, counted(3), ""},
		"short":                    {"abc", protocol.Exited, counted(4), protocol.LossMissing},
		"lost after its last byte": {"abc", protocol.Lost, counted(3), ""},
		"lost":                     {"abc", protocol.Lost, nil, protocol.LossHost},
		"quoting a notice":         {notice, protocol.Exited, counted(len(notice)), ""},
		"whole from release 1":     {"abc", protocol.Exited, nil, ""},
		"with a gap from release 1": {
			strings.Repeat("x", int(maxOutputPart)-9) + notice + "x", protocol.Exited, nil, protocol.LossHostDisk,
		},
		"dropped by release 1": {"abc" + notices[protocol.LossRetention], protocol.Exited, nil, protocol.LossRetention},
	} {
		spec := command("work")
		spec.Retries = new(0)
		id := must(l.admin.Submit(t.Context(), spec))
		l.print(id, protocol.Stdout, c.stored)
		l.finish(id, protocol.Result{Outcome: c.outcome, Streams: c.streams})
		var got strings.Builder
		err := l.admin.Output(t.Context(), id, 0, client.OutputOptions{Stdout: &got})
		var cause protocol.LossCause
		if incomplete, is := errors.AsType[*client.IncompleteError](err); is {
			cause, err = incomplete.Losses[0].Cause, nil
		}
		if got.String() != c.stored || cause != c.want || err != nil {
			t.Errorf("%s: got %d bytes, the cause %q and %v", name, got.Len(), cause, err)
		}
	}
}

func TestOutputWhoseChecksumsAreCutShortIsFetchedFromTheOthers(t *testing.T) {
	l := newTestCluster(t)
	id := must(l.admin.Submit(t.Context(), command("work")))
	l.print(id, protocol.Stdout, "first")
	l.finish(id, protocol.Result{Outcome: protocol.Exited}) // an agent of release 1 gives no count
	l.change(func() { l.withheld = " and last" })
	var got strings.Builder
	err := l.admin.Output(t.Context(), id, 0, client.OutputOptions{Stdout: &got})
	if err != nil || got.String() != "first and last" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}

func TestOnlyItsOwnerAttachesToAJob(t *testing.T) {
	l := newTestCluster(t)
	ada, spec := l.token("ada", protocol.RoleUser), command("work")
	spec.Attach = &protocol.Attach{Stdin: true}
	id := must(l.client(ada, l.first).Submit(t.Context(), spec))
	for _, route := range []string{"GET attachment", "PUT stdin", "GET tasks/0/output?attached=true"} {
		method, path, _ := strings.Cut(route, " ")
		path, body := fmt.Sprintf("/v1/jobs/%d/%s", id, path), map[string]string{"PUT": `{"end": true}`}[method]
		l.refused(failure(l.first.raw(l.adminToken, method, path, body)), protocol.Forbidden, "attach")
		l.ok(failure(l.first.raw(ada, method, path, body)))
	}
}
