package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/bmc/wol"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

// wakeSpacing keeps the hosts' inrush currents apart.
const wakeSpacing = 500 * time.Millisecond

// WakeOffline switches on every host in a backup, two a second, without any controller: through its BMC or outlet, or
// by Wake-on-LAN if it is on a subnet of this machine. Of the configuration it uses KeyFile, BMCCAFile and
// PowerCommands. It calls report once for each host that has a driver, never concurrently, and fails if any of them
// could not be asked.
func WakeOffline(ctx context.Context, backupFile string, given Config, report func(protocol.HostName, error)) error {
	config, err := given.complete()
	if err != nil {
		return err
	}
	b, err := openBackup(backupFile, &config)
	if err != nil {
		return err
	}
	defer b.Close()
	switches, err := newSwitches(&config, b.key)
	if err != nil {
		return err
	}
	pool := bmc.NewPool(bmc.Options{})
	defer pool.Close()
	var all sync.WaitGroup
	var reporting sync.Mutex
	var asked, failed int
	for _, host := range b.state.Hosts {
		control := host.Config.Control
		if control.Driver == protocol.NoDriver || asked > 0 && !backoff.Sleep(ctx, wakeSpacing) {
			continue
		}
		asked++
		all.Go(func() {
			handle, err := switches.Open(pool, host.Name, control, host.SealedPassword)
			if control.Driver == protocol.WakeOnLAN {
				err = wakeNeighbour(ctx, cmp.Or(control.MAC, host.Facts.MAC), host.Facts.Subnet)
			} else if err == nil {
				err = handle.On(ctx)
			}
			reporting.Lock()
			defer reporting.Unlock()
			report(host.Name, err)
			if err != nil {
				failed++
			}
		})
	}
	all.Wait()
	if ctx.Err() == nil && failed > 0 {
		return fmt.Errorf("%d of %d hosts could not be switched on", failed, asked)
	}
	return ctx.Err()
}

// wakeNeighbour sends a Wake-on-LAN packet if this machine is on the host's subnet, since routers do not pass it on.
func wakeNeighbour(ctx context.Context, address string, subnet netip.Prefix) error {
	mac, err := net.ParseMAC(address)
	if err != nil || !subnet.IsValid() {
		return errors.New("its MAC address or subnet is unknown, since its agent has not reported them")
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		return fmt.Errorf("list this machine's subnets: %w", err)
	}
	if !slices.ContainsFunc(own, func(local net.Addr) bool {
		prefix, err := netip.ParsePrefix(local.String())
		return err == nil && prefix.Masked() == subnet.Masked()
	}) {
		return fmt.Errorf("send a Wake-on-LAN packet for %s from its subnet, %s", mac, subnet.Masked())
	}
	return wol.Send(ctx, mac, wol.Broadcast(subnet))
}
