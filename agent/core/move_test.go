package core

import (
	"testing"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func sendingTo(to protocol.AttemptID) wire.Assignment {
	return wire.Assignment{ID: 1, Move: wire.Move{Live: true, To: to, Address: "there"}}
}

func runningOne(t *testing.T) *rig {
	r := newRig(t, Options{})
	r.want(one)
	r.Started(1, 7)
	r.step()
	return r
}

func TestAReceiverRunsOnlyAtTheLeadersWord(t *testing.T) {
	r := newRig(t, Options{})
	receiver := wire.Assignment{ID: 1, Move: wire.Move{Live: true, Receive: true}}
	e := r.want(receiver)
	r.expect(len(e.Start) == 1 && e.Start[0].Move.Receive, "it is started as a receiver")
	r.Account(Interval{Until: r.now, Energy: 5}, nil)
	r.Listening(1, "here")
	r.Account(Interval{Until: r.now, Energy: 7}, nil)
	r.Started(1, 7)
	r.step()
	r.expect(len(r.restart("one").Resume) == 0, "a restart lets nothing go on")
	got := r.report.Attempts[0]
	r.expect(got.Listening == "here" && !got.Started, "it listens and has not started")
	r.expect(got.Energy.Total == 7 && r.report.Idle.Total == 5, "it shares energy once it listens")

	receiver.Move.Receive = false
	e = r.want(receiver)
	r.expect(e.Save && len(e.Resume) == 1, "it goes on")
	r.restart("one")
	r.expect(!r.Memory().Attempts[0].Launch().Move.Receive, "the next agent knows that")
	r.Started(1, 7)
	r.step()
	r.expect(r.report.Attempts[0].Started, "it has started")
}

func TestAReceiverThatHadNotBegunNeverStartsAfresh(t *testing.T) {
	r := newRig(t, Options{})
	r.desired.Stamp.Revision++
	r.desired.Attempts = []wire.Assignment{{ID: 1, Move: wire.Move{Receive: true}}}
	r.Receive(&r.desired)
	e := r.want(one)
	r.expect(len(e.Start) == 1 && e.Start[0].Move.Receive && len(e.Resume) == 0, "it is still a receiver")
}

func TestATaskIsSentOnceForEachTarget(t *testing.T) {
	r := runningOne(t)
	e := r.want(sendingTo(2))
	r.expect(e.Save && len(e.Send) == 1 && e.Send[0].Move == sendingTo(2).Move, "it is sent")
	r.expect(len(r.restart("one").Send)+len(r.want(sendingTo(2)).Send) == 0, "it is not sent again")
	r.Unsent(1, 2, "no route")
	r.Sent(1, 2)
	r.step()
	got := r.report.Attempts[0]
	r.expect(got.Unsent == 2 && got.Failure == "no route" && got.Sent == 0, "the first answer counts")

	e = r.want(sendingTo(3))
	r.expect(len(e.Send) == 1 && len(e.Resume) == 0, "it is sent to the next, and had never halted")
	r.Sent(1, 3)
	r.step()
	r.restart("one")
	r.expect(r.report.Attempts[0].Sent == 3, "a restart keeps that it was sent")
	e = r.want(one)
	r.expect(e.Save && len(e.Resume) == 1 && r.report.Attempts[0].Sent == 0, "it goes on once the move is off")
	e = r.want(sendingTo(3))
	r.expect(len(e.Send) == 0 && r.report.Attempts[0].Unsent == 3, "a move that is off stays off")
}

func TestASentTaskThatIsToldToEndNeverGoesOn(t *testing.T) {
	for name, end := range map[string]func(*rig) *Effects{
		"stopped":  func(r *rig) *Effects { return r.want(wire.Assignment{ID: 1, Stop: true}) },
		"left out": func(r *rig) *Effects { return r.want() },
		"rebooted": func(r *rig) *Effects { return r.restart("two") },
	} {
		r := runningOne(t)
		r.want(sendingTo(2))
		r.Sent(1, 2)
		r.step()
		e := end(r)
		r.expect(len(e.Stop)+len(e.Kill) == 1 && len(e.Resume) == 0, "it ends when "+name)
		e = r.restart(r.Memory().Boot)
		r.expect(len(e.Resume) == 0 && r.Memory().Attempts[0].Launch().Move.To == 2, "it stays halted when "+name)
	}
}
