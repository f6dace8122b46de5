package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"time"

	"github.com/heporcloud/hepor/bmc/wol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// halt ends the host. If that fails, the agent retracts its confirmation and names the failure as the blocker.
func (a *agent) halt(ctx context.Context, how wire.Halt) {
	a.config.Log.Info("halting the host", "how", how)
	intent := a.core.Memory().Sleep
	failed := func(err error) {
		a.config.Log.Error("could not halt the host", "how", how, "error", err)
		a.conditions.noteHaltFailure(intent, fmt.Sprintf("a failed %s (%.120q)", how, err))
	}
	command, emulated := a.config.ShutdownCommand, errShutdown
	switch how {
	case wire.HaltShutdown:
	case wire.HaltSuspend:
		command, emulated = a.config.SuspendCommand, errSuspend
	default:
		failed(errors.New("this agent does not know how"))
		return
	}
	if a.config.Emulated != nil {
		a.halted = emulated
		return
	}
	go func() {
		a.bus.flush()
		// The shutdown ends the agent, which must not in turn end the command.
		running, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
		defer cancel()
		if output, err := exec.CommandContext(running, command[0], command[1:]...).CombinedOutput(); err != nil {
			a.loop.post(ctx, func() { failed(fmt.Errorf("%s: %w: %s", command[0], err, bytes.TrimSpace(output))) })
		}
	}()
}

// relay sends a Wake-on-LAN packet for a neighbour.
func (a *agent) relay(ctx context.Context, wake *wire.WakeRelay) {
	to, _ := netip.ParseAddrPort(a.config.WakeAddress) // It is empty or has been checked.
	if !to.IsValid() && a.config.Emulated == nil {
		to = wol.Broadcast(a.core.Facts().Subnet)
	}
	mac, err := net.ParseMAC(wake.MAC)
	if err == nil {
		err = wol.Send(ctx, mac, to)
	}
	if err != nil {
		a.config.Log.Warn("could not relay a wake; wake_address says where to", "error", err)
	}
}
