package scheduler

import "github.com/heporcloud/hepor/protocol"

// AdmitBoot reports whether the budgets allow a host to boot now, and if so counts on it until the host's next offer. A
// boot that the latest round asked for was admitted together with the work that it is for.
func (s *Scheduler) AdmitBoot(n *Node) bool {
	if len(s.state.Settings.Budgets) == 0 || n.Woken() && n.Claimed() {
		s.ledger.CountBoot(n)
		return true
	}
	s.ledger.Reset()
	return !s.planner.uncommitted() && s.ledger.AdmitBoot(n)
}

// AdmitLoad reports whether the budgets allow more work on a host, on top of what the state holds and of all that it
// has admitted since the last call with fresh set.
func (s *Scheduler) AdmitLoad(n *Node, cpu protocol.CPU, fresh bool) bool {
	if fresh {
		s.ledger.Reset()
	}
	if s.ledger.Active() && s.planner.uncommitted() {
		return false
	}
	return s.ledger.Admit(n, cpu)
}

// Expect counts the target of a migration against the budgets until ForgetExpected.
func (s *Scheduler) Expect(n *Node, cpu protocol.CPU) { s.ledger.Expect(n, cpu) }

// ForgetExpected says that the migrations that were proposed have been applied or refused.
func (s *Scheduler) ForgetExpected() { s.ledger.ForgetExpected() }

// Shares divides the budgets among the hosts that are on and have one, for their power caps.
func (s *Scheduler) Shares() map[*Node]protocol.Watts {
	s.ledger.Reset()
	return s.ledger.Shares()
}
