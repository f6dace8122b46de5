package vm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/heporcloud/hepor/agent/internal/guestinit"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/internal/peer"
)

// receive returns nil once a guest from another host runs here. After an error it has not run.
func (m *monitor) receive() error {
	reception := m.link.Task.Receive
	if !reception.Live {
		return errors.New("a VM cannot take over a task by a restart")
	}
	if err := m.checkFiles(false); err != nil {
		return err
	}
	listener, err := peer.Listen(reception.Address, reception.Key)
	if err != nil {
		return err
	}
	m.state.Progress.Listening = listener.Address()
	m.report()

	// The goroutine fills arrival before it answers the other host, so the order to resume cannot come earlier. It works
	// on a copy of the monitor until then.
	arrival, incoming := make(chan error, 1), *m
	go func() {
		conn := <-listener.Peer
		defer conn.Close()
		listener.Close()
		err := incoming.loadIncoming(conn, reception)
		if err == nil {
			arrival <- nil
			_ = json.NewEncoder(conn).Encode(answer{}) // Without it the other host lets its own copy go on.
			return
		}
		_ = json.NewEncoder(conn).Encode(answer{Error: err.Error()})
		arrival <- err
	}()
	for arrived := false; ; {
		select {
		case err := <-arrival:
			arrived = true
			if err != nil {
				return fmt.Errorf("receive the VM: %w", err)
			}
		case <-m.link.Stop:
			return errors.New("the move was called off")
		case move := <-m.link.Moves:
			if move.Receive {
				continue
			}
			if !arrived && (len(arrival) == 0 || <-arrival != nil) {
				return errors.New("it was told to go on with a VM that has not arrived")
			}
			*m = incoming
			return m.resumeReceived()
		}
	}
}

// loadIncoming leaves the guest loaded and paused.
func (m *monitor) loadIncoming(conn net.Conn, reception *platform.Reception) error {
	messages := json.NewDecoder(conn)
	var offered offer
	if err := messages.Decode(&offered); err != nil {
		return err
	}
	reply, err := m.prepare(offered)
	if err != nil {
		return err
	}
	if err := m.listen(reception, &reply, offered.DiskSize > 0); err != nil {
		return err
	}
	var last handover
	if err := cmp.Or(json.NewEncoder(conn).Encode(reply), messages.Decode(&last)); err != nil {
		return fmt.Errorf("the other host gave up: %w", err)
	}
	m.state.Earlier = last.Ran
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err = poll(ctx, func() (bool, error) {
		status, err := m.qemu.status()
		return status == "paused", err
	})
	if err != nil {
		return fmt.Errorf("load the guest: %w: %s", err, m.qemu.log.String())
	}
	if offered.DiskSize > 0 {
		return m.qemu.do("nbd-server-stop", nil)
	}
	return nil
}

// prepare starts a QEMU like the other host's.
func (m *monitor) prepare(offered offer) (reply answer, err error) {
	if offered.Hypervisor != m.Hypervisor.Name {
		return reply, fmt.Errorf("the VM runs under %s, and this host has %s", offered.Hypervisor, m.Hypervisor.Name)
	}
	var disk []string
	reply.HasBase = offered.Base != "" && offered.Base == baseVersion(m.Guest.Disk) && m.checkFiles(true) == nil
	if reply.HasBase {
		m.base, disk = offered.Base, m.overlayArgs()
	} else if offered.DiskSize > 0 {
		disk, err = blankArgs(offered.DiskSize)
		if err != nil {
			return reply, err
		}
	}
	m.seed = offered.Seed
	return reply, m.launch(disk, "-incoming", "defer")
}

// listen opens QEMU's ports, and puts them in the reply.
func (m *monitor) listen(reception *platform.Reception, reply *answer, withDisk bool) error {
	q, anyPort := m.qemu, netip.AddrPortFrom(reception.Address, 0)
	if err := q.secure(reception.Key, "server"); err != nil {
		return err
	}
	if err := q.do("migrate-incoming", arguments{"uri": "tcp:" + anyPort.String()}); err != nil {
		return err
	}
	incoming, err := q.migration()
	if err != nil || len(incoming.Listening) == 0 {
		return cmp.Or(err, errors.New("QEMU listens on no port"))
	}
	reply.MemoryPort = incoming.Listening[0].Port
	if !withDisk {
		return nil
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(anyPort))
	if err != nil {
		return err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	reply.DiskPort = netip.MustParseAddrPort(listener.Addr().String()).Port()
	node, _, err := q.disk()
	return cmp.Or(err, q.passSocket(diskName, socket),
		q.do("nbd-server-start", arguments{
			"addr": arguments{"type": "fd", "data": arguments{"str": diskName}}, "tls-creds": tlsName,
		}),
		q.do("block-export-add", arguments{
			"type": "nbd", "id": "export", "name": diskName, "node-name": node, "writable": true,
		}))
}

// resumeReceived lets a guest that has arrived run.
func (m *monitor) resumeReceived() error {
	if status, err := m.qemu.status(); status != "paused" {
		return cmp.Or(err, fmt.Errorf("the VM has arrived in the state %q", status))
	}
	_ = m.forward() // It is tried again every second.
	// From here on the guest may have run, so no failure is reported as if it had not.
	m.running()
	m.arrived = m.began
	if err := m.qemu.do("cont", nil); err != nil {
		m.failHost(err.Error())
	} else if m.Container != nil {
		m.sendToGuest(guestinit.Ping)
		m.guestDeadline = time.After(postMoveWindow)
	}
	return nil
}
