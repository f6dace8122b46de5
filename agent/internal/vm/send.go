package vm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/internal/peer"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// A migration pauses the guest for its last pass over the memory. The allowed pause grows with each pass that leaves
	// too many dirty pages, while QEMU also throttles the guest.
	firstDowntime = 300 * time.Millisecond
	maxDowntime   = 2 * time.Second
	maxPasses     = 40
	// bandwidth is no limit in practice. QEMU's own is too low for a busy guest.
	bandwidth = 100 * protocol.GiB
	// mirrorName is QEMU's name for the job that copies the disk, and for that job's target.
	mirrorName = "mirror"
)

// sending is a migration away from this host.
type sending struct {
	qemu   *qemu
	move   platform.Move
	offer  offer
	ran    func() time.Duration
	cancel context.CancelFunc
	// done receives nil once the guest is halted here and loaded there.
	done chan error
}

// applyMove brings the VM in line with an order.
func (m *monitor) applyMove(move platform.Move) {
	if m.stopping {
		return
	}
	if move.To != m.tried {
		m.cancelSending()
		if m.state.Halted {
			m.state.Halted, m.state.Progress.Sent = false, 0
			m.resume()
		}
	}
	if move.To == 0 || move.To == m.tried || move.Key == nil {
		return
	}
	if m.code != nil {
		m.tried = move.To
		m.finishSending(errors.New("the task is ending"))
		return
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), m.MoveTimeout,
		fmt.Errorf("it had not finished after %v", m.MoveTimeout))
	earlier, began := m.state.Earlier, m.began
	s := &sending{
		qemu: m.qemu, move: move, offer: offer{Hypervisor: m.Hypervisor.Name, Base: m.base, Seed: m.seed},
		ran: func() time.Duration { return earlier + time.Since(began) }, cancel: cancel, done: make(chan error, 1),
	}
	m.sending, m.tried = s, move.To
	go func() {
		err := s.run(ctx)
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		cancel()
		s.cleanUp()
		s.done <- err
	}()
}

// cancelSending ends a sending, which may have succeeded meanwhile.
func (m *monitor) cancelSending() {
	if m.sending != nil {
		m.sending.cancel()
		m.finishSending(<-m.sending.done)
	}
}

// finishSending records the outcome of a sending, and resumes the guest here if it failed.
func (m *monitor) finishSending(err error) {
	m.sending = nil
	if err != nil {
		m.state.Progress.Unsent, m.state.Progress.Failure = m.tried, "send the VM: "+err.Error()
		m.resume()
		return
	}
	m.unforward()
	m.state.Halted, m.state.Progress.Sent = true, m.tried
	m.report()
}

func (m *monitor) resume() {
	// QEMU refuses until its migration thread has ended, and may itself resume a guest whose migration failed.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err := poll(ctx, func() (bool, error) {
		_ = m.qemu.do("cont", nil)
		status, err := m.qemu.status()
		return status == "running", err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		m.failHost("QEMU would not resume the guest after a failed move")
	}
	_ = m.forward() // It is tried again every second.
	m.report()
}

func (s *sending) run(ctx context.Context) (err error) {
	if !s.move.Live {
		return errors.New("a VM moves only live")
	}
	_, s.offer.DiskSize, err = s.qemu.disk()
	if err != nil {
		return err
	}
	conn, err := peer.Dial(ctx, s.move.Address, s.move.Key)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	reply, err := ask(conn, s.offer)
	if err = cmp.Or(err, s.qemu.secure(s.move.Key, "client")); err != nil {
		return err
	}
	if s.offer.DiskSize > 0 {
		if err := s.mirror(ctx, reply); err != nil {
			return fmt.Errorf("copy the disk: %w", err)
		}
	}
	if err := s.migrate(ctx, reply); err != nil {
		return fmt.Errorf("copy the memory: %w", err)
	}
	_, err = ask(conn, handover{Ran: s.ran()})
	return err
}

func ask[T any](conn net.Conn, message T) (reply answer, err error) {
	if err = json.NewEncoder(conn).Encode(message); err == nil {
		err = json.NewDecoder(conn).Decode(&reply)
	}
	if err = cmp.Or(err, refusal(reply.Error)); err != nil {
		return reply, fmt.Errorf("the other host: %w", err)
	}
	return reply, nil
}

func refusal(message string) error {
	if message == "" {
		return nil
	}
	return errors.New(message)
}

// connect gives QEMU a connection to a port of the other host, and shuts it down when ctx ends. Asking QEMU to do that
// would not work: it may take no commands while it waits for an unresponsive host.
func (s *sending) connect(ctx context.Context, name string, port uint16) error {
	host, err := netip.ParseAddrPort(s.move.Address)
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(host.Addr(), port))
	if err != nil {
		return err
	}
	defer conn.Close()
	socket, err := conn.File()
	if err != nil {
		return err
	}
	fd := int(socket.Fd())
	// The guest may be paused, or its writes waiting, until a dead host is noticed.
	const userTimeout = 20_000 // milliseconds
	err = os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, userTimeout))
	err = cmp.Or(err, s.qemu.passSocket(name, socket))
	context.AfterFunc(ctx, func() {
		_ = unix.Shutdown(fd, unix.SHUT_RDWR)
		_ = socket.Close()
	})
	return err
}

// job is QEMU's account of the mirror.
type job struct{ Status, Error string }

func (s *sending) job() (job, error) {
	jobs, err := query[[]job](s.qemu, "query-jobs", nil, nil)
	if len(jobs) == 0 {
		return job{}, err
	}
	return jobs[0], refusal(jobs[0].Error)
}

func (s *sending) awaitJob(ctx context.Context, status string) error {
	return poll(ctx, func() (bool, error) {
		found, err := s.job()
		return found.Status == status, err
	})
}

// mirror returns once the other host has the disk. Each of the guest's writes then goes to both.
func (s *sending) mirror(ctx context.Context, reply answer) error {
	if err := s.connect(ctx, diskName, reply.DiskPort); err != nil {
		return err
	}
	err := s.qemu.do("blockdev-add", arguments{
		"driver": "nbd", "node-name": mirrorName, "server": arguments{"type": "fd", "str": diskName},
		"export": diskName, "tls-creds": tlsName, "discard": "unmap",
	})
	if err != nil {
		return err
	}
	part := "full"
	if reply.HasBase {
		part = "top"
	}
	err = s.qemu.do("blockdev-mirror", arguments{
		"job-id": mirrorName, "device": diskName, "target": mirrorName, "sync": part,
		"copy-mode": "write-blocking", "auto-dismiss": false,
	})
	if err != nil {
		return err
	}
	return s.awaitJob(ctx, "ready")
}

func (s *sending) migrate(ctx context.Context, reply answer) error {
	q := s.qemu
	err := cmp.Or(s.connect(ctx, "memory", reply.MemoryPort),
		q.do("migrate-set-capabilities", arguments{"capabilities": []arguments{
			{"capability": "auto-converge", "state": true}, {"capability": "pause-before-switchover", "state": true},
		}}),
		q.do("migrate-set-parameters", arguments{"max-bandwidth": bandwidth, "downtime-limit": downtime(0).Milliseconds()}))
	if err != nil {
		return err
	}
	if err := q.do("migrate", arguments{"uri": "fd:memory"}); err != nil {
		return err
	}
	if err := s.awaitMigration(ctx, "pre-switchover"); err != nil {
		return err
	}
	if s.offer.DiskSize > 0 {
		// The guest is paused. Cancelling a mirror that is ready leaves its target complete.
		if err := q.do("block-job-cancel", arguments{"device": mirrorName}); err != nil {
			_, failure := s.job()
			return cmp.Or(failure, err)
		}
		if err := s.awaitJob(ctx, "concluded"); err != nil {
			return err
		}
		s.dropMirror()
	}
	if err := q.do("migrate-continue", arguments{"state": "pre-switchover"}); err != nil {
		return err
	}
	return s.awaitMigration(ctx, "completed")
}

// downtime returns the pause to aim at after some passes over the memory.
func downtime(passes int) time.Duration {
	return min(firstDowntime*time.Duration(max(passes-2, 1)), maxDowntime)
}

func (s *sending) awaitMigration(ctx context.Context, status string) error {
	passes := 0
	return poll(ctx, func() (bool, error) {
		m, err := s.qemu.migration()
		switch {
		case err != nil || m.Status == status:
			return true, err
		case m.Status == "failed" || m.Status == "cancelled":
			return true, errors.New(cmp.Or(m.Error, "the connection broke"))
		case m.Status != "active" || m.RAM.Passes == passes:
			return false, nil
		case m.RAM.Passes > maxPasses:
			return true, errors.New("the guest changes its memory faster than the network carries it")
		}
		passes = m.RAM.Passes
		return false, s.qemu.do("migrate-set-parameters", arguments{"downtime-limit": downtime(passes).Milliseconds()})
	})
}

func (s *sending) dropMirror() {
	_ = s.qemu.do("job-dismiss", arguments{"id": mirrorName})
	_ = s.qemu.do("blockdev-del", arguments{"node-name": mirrorName})
}

// cleanUp leaves QEMU ready for another migration. Each step fails where there is nothing for it to undo.
func (s *sending) cleanUp() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_ = s.qemu.do("migrate_cancel", nil)
	_ = s.qemu.do("block-job-cancel", arguments{"device": mirrorName, "force": true})
	_ = poll(ctx, func() (bool, error) {
		m, err := s.qemu.migration()
		found, _ := s.job()
		return m.Status != "cancelling" && (found.Status == "" || found.Status == "concluded"), err
	})
	s.dropMirror()
}
