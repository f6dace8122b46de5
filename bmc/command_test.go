package bmc_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/protocol"
)

func outlet(t *testing.T, timeout time.Duration, command bmc.Command) *bmc.Host {
	t.Helper()
	pool := bmc.NewPool(bmc.Options{Timeout: timeout})
	t.Cleanup(func() { must(t, pool.Close()) })
	host, err := pool.Command(command)
	must(t, err)
	return host
}

func TestCommandSwitchesAnOutlet(t *testing.T) {
	t.Setenv("CONTROLLER_SECRET", "leaked")
	state := filepath.Join(t.TempDir(), "outlet $HOME; 1")
	host := outlet(t, 0, bmc.Command{
		On:     []string{"sh", "-c", `echo "ON$CONTROLLER_SECRET" >"$0"`, state},
		Off:    []string{"sh", "-c", `echo 0 >"$0"`, state},
		Status: []string{"cat", state},
		Watts:  []string{"printenv", "DRAW"},
		Env:    []string{"DRAW=4.5 W"},
	})
	must(t, host.On(t.Context()))
	if err := host.Shutdown(t.Context()); !errors.Is(err, bmc.ErrNoGraceful) {
		t.Errorf("Shutdown: %v", err)
	}
	if got := read(t, host); got.Power != protocol.PowerOn || show(got.Watts) != "4.5" {
		t.Errorf("after On: %s", show(got))
	}
	must(t, host.ForceOff(t.Context()))
	if got := read(t, host); got.Power != protocol.PowerOff {
		t.Errorf("after ForceOff: %s", show(got))
	}
}

func TestAFailingCommandMeansUnknown(t *testing.T) {
	for script, c := range map[string]struct {
		timeout time.Duration
		want    string
	}{
		`echo off; echo "bad token $TOKEN" >&2; exit 3`: {0, `exit status 3) and printed "bad token ***"`},
		`echo maybe`:          {0, `printed "maybe", not on or off`},
		`sleep 600; echo off`: {100 * time.Millisecond, "did not finish in time"},
	} {
		host := outlet(t, c.timeout, bmc.Command{
			On: []string{"true"}, Off: []string{"true"}, Status: []string{"sh", "-c", script},
			Env: []string{"TOKEN=" + password},
		})
		if power, err := host.Power(t.Context()); power != protocol.PowerUnknown || err == nil ||
			!strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %s, %v", script, power, err)
		}
	}
	if (bmc.Command{On: []string{"true"}}).Validate() == nil {
		t.Error("a command without off and status is valid")
	}
}
