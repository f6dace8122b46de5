package workqueue_test

import (
	"iter"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func threeHosts() (q *workqueue.Queue, a, b, c *workqueue.Item) {
	q = &workqueue.Queue{}
	q.Begin(10, time.Time{})
	return q, q.Add(&state.Host{Name: "a"}), q.Add(&state.Host{Name: "b"}), q.Add(&state.Host{Name: "c"})
}

func names(items iter.Seq[*workqueue.Item]) (all protocol.HostName) {
	for item := range items {
		all += item.Name
	}
	return all
}

func TestTheEarliestFutureTimerOfAHostCounts(t *testing.T) {
	q, a, b, c := threeHosts()
	for _, at := range []state.Time{40, 10, 30, 50} {
		a.RequeueAt(at)
	}
	b.RequeueAt(20)
	c.RequeueAt(31)
	q.Begin(30, time.Time{})
	q.TouchDue()
	if got := names(q.Touched()); got != "ba" || q.NextTimer() != 31 {
		t.Errorf("touched %q, and the next timer is %v", got, q.NextTimer())
	}
}

func TestReconcilingAHostClearsItsTimerAndMayTouchOthers(t *testing.T) {
	q, a, b, _ := threeHosts()
	a.RequeueAt(20)
	a.Touch()
	a.Touch()
	var got protocol.HostName
	for item := range q.Touched() {
		got += item.Name
		if item == a {
			b.Touch()
		}
	}
	if got != "ab" || q.NextTimer() != state.Never {
		t.Errorf("touched %q, and the next timer is %v", got, q.NextTimer())
	}
}

func TestAHostIsAwaitedUntilTheCommitWhichTouchesIt(t *testing.T) {
	q, a, _, _ := threeHosts()
	a.Propose(&state.Resume{Host: a.Name})
	if commands := q.Take(); len(commands) != 1 || !a.Awaited() || names(q.Touched()) != "" {
		t.Fatalf("took %v; awaited %v", commands, a.Awaited())
	}
	q.Committed()
	if got := names(q.Touched()); got != "a" || a.Awaited() {
		t.Errorf("touched %q; awaited %v", got, a.Awaited())
	}
}

func TestARemovedHostLeavesNothingBehind(t *testing.T) {
	q, a, b, c := threeHosts()
	b.Touch()
	b.Reconsider()
	b.Await()
	b.RequeueAt(20)
	q.Remove(b)
	q.Committed()
	if left := names(q.Touched()) + names(q.Undecided()); left != "" || q.NextTimer() != state.Never {
		t.Errorf("%q is left, and the next timer is %v", left, q.NextTimer())
	}
	if a.Index() != 0 || c.Index() != 1 {
		t.Errorf("the others have the indexes %d and %d", a.Index(), c.Index())
	}
}
