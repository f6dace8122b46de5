package budget

import (
	"testing"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/internal/schedtest"
	"github.com/heporcloud/hepor/protocol"
)

// twoHosts draw 200 W when idle, and 25 W more for each busy core.
func twoHosts(t *testing.T, watts protocol.Watts) (l *Ledger, a, b *fleet.Node) {
	c := schedtest.New(t)
	a, b = c.AddHost("a", schedtest.Cores(4)), c.AddHost("b", schedtest.Cores(4))
	c.State.Settings.Budgets = []protocol.Budget{{Watts: watts}}
	l = New(c.State, c.Fleet)
	l.Reset()
	return l, a, b
}

func TestATrialSharesTheBudgetAndSpendsNothing(t *testing.T) {
	l, a, b := twoHosts(t, 330)
	for range 2 {
		l.ForgetRefusals()
		l.BeginTrial()
		if onA := l.Afford(a, protocol.Core, 4); onA != 4 || l.Refused() {
			t.Errorf("%d tasks fit on the first host", onA)
		}
		if onB := l.Afford(b, protocol.Core, 4); onB != 1 || !l.Refused() {
			t.Errorf("%d tasks fit on the second host", onB)
		}
	}
	if !l.CloseRefusing() || l.Admit(a, protocol.Core) {
		t.Error("a closed budget admits work")
	}
}

func TestResetKeepsOnlyExpectedLoad(t *testing.T) {
	l, a, b := twoHosts(t, 300)
	if !l.Admit(a, 3*protocol.Core) || l.Admit(b, 2*protocol.Core) {
		t.Fatal("100 W should admit three cores, and not five")
	}
	l.Expect(a, 2*protocol.Core)
	l.Reset()
	if shares := l.Shares(); shares[a] != 175 || shares[b] != 125 {
		t.Errorf("the shares are %v and %v", shares[a], shares[b])
	}
}

func TestABootMustFitTheBudget(t *testing.T) {
	for watts, fits := range map[protocol.Watts]bool{249: false, 250: true} {
		l, a, _ := twoHosts(t, watts)
		a.Host.Power = protocol.PowerOff
		l.Reset()
		if got := l.AdmitBoot(a); got != fits {
			t.Errorf("a boot at 150 W beside an idle host, within %v: %v", watts, got)
		}
	}
}
