package agent

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/agent/uplink"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

// credentials keeps the host's certificate and its list of controllers up to date, in memory and on disk.
type credentials struct {
	state    *statedir.Dir
	log      *slog.Logger
	refusals chan struct{}
	// rejected is set while the controllers refuse to renew, as they do for a clone or a removed host.
	rejected atomic.Bool

	mu sync.Mutex
	id uplink.Identity
}

func (c *credentials) current() *uplink.Identity {
	c.mu.Lock()
	defer c.mu.Unlock()
	return new(c.id)
}

// requestRenewal asks for a renewal after a refused connection. That either fixes it, or gets the reason for the log.
func (c *credentials) requestRenewal() { notify(c.refusals) }

// setControllers stores the cluster's current controllers.
func (c *credentials) setControllers(controllers []protocol.Endpoints) {
	if len(controllers) > 0 && !slices.Equal(controllers, c.current().Controllers) {
		c.change(func(id *uplink.Identity) { id.Controllers = controllers })
	}
}

func (c *credentials) change(edit func(*uplink.Identity)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.id)
	if err := statedir.Write(c.state, identityFile, c.id); err != nil {
		c.log.Error("could not store the host's credentials", "error", err)
	}
}

var renewBackoff = backoff.Policy{First: time.Second, Max: time.Minute}

// keepRenewed renews the certificate in the second half of its life, and after a refusal, until ctx ends.
func (c *credentials) keepRenewed(ctx context.Context) {
	failures := throttledLog{log: c.log, message: "could not renew the host's certificate"}
	for delay := renewBackoff.First; ctx.Err() == nil; {
		// The wall clock is read again each minute, since it may have been set or the host suspended.
		due := time.After(min(c.untilRenewal(), time.Minute))
		select {
		case <-c.refusals:
		case <-due:
			if c.untilRenewal() > 0 {
				delay = renewBackoff.First
				continue
			}
		case <-ctx.Done():
			return
		}
		failures.update(c.renew(ctx))
		// The delay grows after a success too, or a wrong clock would renew without end.
		backoff.Sleep(ctx, delay)
		delay = renewBackoff.After(delay)
	}
}

func (c *credentials) untilRenewal() time.Duration {
	certificate, err := c.current().KeyPair()
	if err != nil {
		return 0
	}
	leaf := certificate.Leaf
	return time.Until(leaf.NotBefore.Add(leaf.NotAfter.Sub(leaf.NotBefore) / 2))
}

func (c *credentials) renew(ctx context.Context) error {
	id := c.current()
	var addresses []string
	for _, controller := range id.Controllers {
		addresses = append(addresses, controller.API)
	}
	renewed, err := id.RequestCertificate(ctx, addresses, protocol.RenewPath, "")
	_, refused := errors.AsType[*protocol.Error](err)
	c.rejected.Store(refused)
	if err != nil {
		return err
	}
	c.change(func(id *uplink.Identity) { id.Certificate = renewed.Certificate })
	c.setControllers(renewed.Controllers)
	c.log.Info("renewed the host's certificate")
	return nil
}
