package power

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Leader is what a Fleet needs of the controller.
type Leader interface {
	Post(ctx context.Context, event engine.Event)
	// Confirm asks a majority whether this controller still leads.
	Confirm(ctx context.Context) error
	Meter(host protocol.HostName, reading wire.MeterReading)
	Relay(via protocol.HostName, request wire.WakeRelay) error
}

const (
	// maxSwitches bounds the requests that wait for one BMC.
	maxSwitches = 16
	// spacing spreads a new leader's first reads, so that their TLS handshakes do not starve Raft.
	spacing = 2 * time.Millisecond
)

// Fleet has a goroutine for each host, so that a host's results keep their order and a hung BMC delays no other. It
// lasts for one term of leadership. Only the goroutine that owns the state may call its methods, apart from Close.
type Fleet struct {
	switches *Switches
	leader   Leader
	pool     *bmc.Pool
	ctx      context.Context //nolint:containedctx // workers are started all through its life
	cancel   context.CancelFunc
	all      sync.WaitGroup

	workers map[protocol.HostName]*worker
	// nextStart is when the next new worker may first read.
	nextStart time.Time
}

// NewFleet returns a fleet without hosts.
func NewFleet(switches *Switches, leader Leader) *Fleet {
	ctx, cancel := context.WithCancel(context.Background())
	return &Fleet{
		switches: switches, leader: leader, pool: bmc.NewPool(bmc.Options{}), ctx: ctx, cancel: cancel,
		workers: map[protocol.HostName]*worker{},
	}
}

// Stop keeps any further request from being sent. It does not block.
func (f *Fleet) Stop() { f.cancel() }

// Close stops the fleet and logs out of every BMC.
func (f *Fleet) Close() error {
	f.Stop()
	f.all.Wait()
	return f.pool.Close()
}

// hostConfig is a worker's copy of what the state says of its host.
type hostConfig struct {
	control   protocol.PowerControl
	password  []byte
	power     protocol.Power
	switching bool
	heartbeat time.Duration
	curve     protocol.Curve
	learnt    protocol.PowerModel
	// capped is as in state.SetCapped. mismatched is set if the BMC is suspected of belonging to another host.
	capped, mismatched bool
}

func (s *hostConfig) sameSwitch(other *hostConfig) bool {
	return s.control == other.control && bytes.Equal(s.password, other.password)
}

// Follow takes note of a host that has been added, changed or removed.
func (f *Fleet) Follow(s *state.State, changed *state.Host) {
	host, w := s.Host(changed.Name), f.workers[changed.Name]
	if w != nil && w.host != host {
		w.cancel()
		removed := w
		f.all.Go(func() { removed.release(f.ctx, removed.hostConfig.Load()) })
		delete(f.workers, changed.Name)
		w = nil
	}
	if host == nil {
		return
	}
	next := &hostConfig{
		control: host.Config.Control, password: host.SealedPassword, power: host.Power, switching: host.Intent != nil,
		heartbeat: s.Settings.Heartbeat.Std(), curve: host.Model().Watts, learnt: host.Learnt,
		capped: host.Capped, mismatched: host.HasFault(protocol.FaultBMC),
	}
	if w != nil {
		w.hostConfig.Store(next)
		w.wake()
		return
	}
	ctx, cancel := context.WithCancel(f.ctx)
	w = &worker{
		fleet: f, host: host, name: host.Name, cancel: cancel,
		woken: make(chan struct{}, 1), queue: make(chan queuedSwitch, maxSwitches),
	}
	w.hostConfig.Store(next)
	w.known = next
	f.workers[host.Name] = w
	wait := max(time.Until(f.nextStart), 0)
	f.nextStart = time.Now().Add(wait + spacing)
	f.all.Go(func() { w.run(ctx, time.Now().Add(wait%next.heartbeat)) })
}

// Switch queues a request for a host.
func (f *Fleet) Switch(request engine.Switch, deadline time.Time) error {
	w := f.workers[request.Host]
	if w == nil {
		return errors.New("the host has been removed")
	}
	select {
	case w.queue <- queuedSwitch{request, deadline}:
		return nil
	default:
		return errors.New("the BMC has not answered earlier requests")
	}
}

// Sample pairs a host's load with its measured watts.
func (f *Fleet) Sample(host protocol.HostName, stats *protocol.Stats) {
	if w := f.workers[host]; w != nil && w.learner.sample(stats, w.hostConfig.Load().heartbeat, time.Now()) {
		w.wake()
	}
}

// Reading returns what a host's BMC last said and when, or nil.
func (f *Fleet) Reading(host protocol.HostName) (*core.Reading, time.Time) {
	if w := f.workers[host]; w != nil {
		if last := w.latest.Load(); last != nil {
			return &last.Reading, last.at
		}
	}
	return nil, time.Time{}
}

// Fitter returns a function that fits a host's curve now. It is to be called on another goroutine.
func (f *Fleet) Fitter(host protocol.HostName) func(context.Context) (core.Fit, error) {
	w := f.workers[host]
	return func(ctx context.Context) (core.Fit, error) {
		if w == nil {
			return core.Fit{}, protocol.NotFound.Errorf(`there is no host %q; "hepor hosts" lists them`, host)
		}
		fit, err := w.learner.fit(w.hostConfig.Load().curve)
		if err != nil {
			return fit, protocol.Conflict.Errorf("%s has given no measured watts at a steady load since this controller "+
				"began to lead; it needs a BMC or meter that reads the whole machine", host)
		}
		f.leader.Post(ctx, engine.Fitted{Host: host, Curve: fit.Curve})
		return fit, nil
	}
}
