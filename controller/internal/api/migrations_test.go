package api

import (
	"strings"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

// movable runs a restartable job of ada's on h1, and adds h2.
func (l *testCluster) movable() (*client.Client, protocol.JobID) {
	ada, spec := l.user("ada"), command("work")
	spec.Restartable = &protocol.Restart{}
	id := must(ada.Submit(l.t.Context(), spec))
	l.boot("h2", here, true)
	return ada, id
}

func (l *testCluster) move(by *client.Client, id protocol.JobID) protocol.TaskMove {
	return must(by.WaitMove(l.t.Context(), id, must(by.Migrate(l.t.Context(), id, 0, "")).Attempt))
}

func (l *testCluster) printed(id protocol.JobID) string {
	var text strings.Builder
	l.ok(l.admin.Output(l.t.Context(), id, 0, client.OutputOptions{
		Stdout: &text, Restarted: func(protocol.HostName) { text.WriteString("(restarted)") },
	}))
	return text.String()
}

func TestAMovedTaskIsOneRun(t *testing.T) {
	l := newTestCluster(t)
	ada, id := l.movable()
	long := strings.Repeat("1", int(maxOutputPart)+5)
	l.print(id, protocol.Stdout, long)
	if move := l.move(ada, id); move.State != protocol.Moved || move.From != "h1" || move.To != "h2" || move.Live {
		t.Errorf("the move is %+v", move)
	}
	l.print(id, protocol.Stdout, "2")
	l.change(func() { l.unsent = "the connection broke" })
	if move := l.move(l.admin, id); move.State != protocol.MoveFailed || move.Failure != "the connection broke" {
		t.Errorf("the move is %+v", move)
	}
	l.print(id, protocol.Stdout, "3")
	l.change(func() { l.unsent = "" })
	l.move(ada, id)
	l.print(id, protocol.Stdout, "4")
	l.finish(id, protocol.Result{Outcome: protocol.Exited, ExitCode: 3})

	if text := l.printed(id); text != long+"234" {
		t.Errorf("the output has %d bytes and ends in %q", len(text), text[max(len(text)-30, 0):])
	}
	job := must(ada.Explain(t.Context(), id))
	var route []string
	for _, attempt := range job.Attempts {
		route = append(route, string(attempt.Host+">"+attempt.MovedTo))
	}
	if got := strings.Join(route, " "); got != "h1>h2 h2>h1 h1> h1>" || *job.ExitCode != 3 {
		t.Errorf("the attempts are %s, and the exit code is %d", got, *job.ExitCode)
	}
	if receipt := must(ada.Receipt(t.Context(), id)); receipt.Moves != 2 || len(receipt.Hosts) != 2 {
		t.Errorf("the receipt is %+v", receipt)
	}
	if moves := must(ada.Status(t.Context())).Moves; moves != (protocol.MoveTotals{Done: 2, Failed: 1}) {
		t.Errorf("the totals are %+v", moves)
	}
}

func TestOutputWaitsForTheLastBytesFromTheOldHost(t *testing.T) {
	l := newTestCluster(t)
	ada, id := l.movable()
	l.print(id, protocol.Stdout, "old")
	l.change(func() { l.lingering = true })
	l.move(ada, id)
	l.print(id, protocol.Stdout, "new")
	if text := l.printed(id); text != "old" {
		t.Errorf("the output is %q", text)
	}
}

func TestMovesThatAreRefused(t *testing.T) {
	l := newTestCluster(t)
	ada, id := l.movable()
	ctx := t.Context()
	l.refused(failure(l.user("bo").Migrate(ctx, id, 0, "")), protocol.Forbidden, "is ada's")
	l.refused(failure(ada.Migrate(ctx, id, 1, "")), protocol.NotFound, "no task 1")
	l.refused(failure(ada.Migrate(ctx, id, 0, "h9")), protocol.NotFound, `no host "h9"`)
	l.refused(failure(ada.Migrate(ctx, id, 0, "h1")), protocol.Conflict, "there already")
	l.refused(failure(ada.WaitMove(ctx, id, 1)), protocol.NotFound, "no move")

	if tasks := must(ada.HostTasks(ctx, "h1")); len(tasks) != 1 || tasks[0].Stays != "" {
		t.Errorf("the tasks are %+v", tasks)
	}
	l.ok(l.admin.Drain(ctx, "h2", ""))
	if tasks := must(ada.HostTasks(ctx, "h1")); len(tasks) != 1 || tasks[0].Stays != "no other host suits it" {
		t.Errorf("the tasks are %+v", tasks)
	}
}
