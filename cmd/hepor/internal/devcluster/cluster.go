// Package devcluster runs a whole cluster on one machine: controllers as processes, and emulated hosts. It drives them
// only as an administrator could, through their command lines and the API.
package devcluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost"
	"github.com/heporcloud/hepor/simhost/fleet"
)

// Files in a cluster's folder.
const (
	// ClientFile exists only while the cluster is ready for work.
	ClientFile = "client.yaml"
	// adminFile is the client file that the first controller writes, once.
	adminFile = "admin.yaml"
	fleetFile = "fleet.yaml"
	keyFile   = "seal.key"
)

// Config describes a Cluster. What is left zero stays as the folder has it, or in a new folder takes its default.
type Config struct {
	Dir string
	// Program is the hepor binary.
	Program string
	// Listen is the host:port of the first controller's API. The default is a free port on 127.0.0.1.
	Listen      string
	Fleet       *fleet.Fleet
	SleepAfter  protocol.Duration
	Controllers int
	Log         *slog.Logger
}

// Cluster is a running cluster.
type Cluster struct {
	// Client is an administrator's.
	Client *client.Client
	Hosts  []fleet.Host

	config      Config
	lock        *flock.Flock
	controllers controllers
	site        *simhost.Site
}

// Start returns once the cluster is ready for work and its ClientFile is written. It resumes a folder that was used
// before. After an error nothing is left running.
func Start(ctx context.Context, config Config) (_ *Cluster, err error) {
	config.Dir, err = filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{config: config}
	if err := c.lockFolder(); err != nil {
		return nil, fmt.Errorf("start a cluster in %s: %w", config.Dir, err)
	}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.config.Dir, name) }

// lockFolder locks the folder, unless it holds somebody else's files under the names that a cluster writes.
func (c *Cluster) lockFolder() error {
	const lockFile = "dev.lock"
	if !exists(c.path(lockFile)) && exists(c.path(ClientFile)) {
		return fmt.Errorf("it holds the %s of another cluster; choose another folder with --dir", ClientFile)
	}
	if err := os.MkdirAll(c.config.Dir, 0o700); err != nil {
		return err
	}
	c.lock = flock.New(c.path(lockFile))
	if locked, err := c.lock.TryLock(); !locked {
		return cmp.Or(err, errors.New(`another "hepor dev" is running there; stop it, or choose another folder with --dir`))
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (c *Cluster) start(ctx context.Context) error {
	if err := os.RemoveAll(c.path(ClientFile)); err != nil {
		return err
	}
	count, err := c.countControllers()
	if err != nil {
		return err
	}
	// Hosts come first, so that resuming controllers find them as they left them.
	if err := c.startHosts(); err != nil {
		return err
	}
	admin, err := c.startControllers(ctx, count)
	if err != nil {
		return err
	}
	c.Client, err = client.New(admin)
	if err != nil {
		return err
	}
	if err := c.applySleepAfter(ctx); err != nil {
		return err
	}
	if err := c.site.Enrol(ctx, c.Client); err != nil {
		return err
	}
	return admin.Save(c.path(ClientFile))
}

func (c *Cluster) startHosts() (err error) {
	saved, described := filepath.Join(c.config.Dir, "hosts", fleetFile), c.config.Fleet
	switch {
	case described != nil:
	case exists(saved):
		described, err = fleet.Load(saved)
		if err != nil {
			return err
		}
	default:
		described = fleet.Dev()
	}
	c.Hosts, err = described.Hosts(1)
	if err != nil {
		return err
	}
	c.site, err = simhost.Start(simhost.Config{
		Dir: c.config.Dir, Hosts: c.Hosts, Agent: []string{c.config.Program, "agent"}, Log: c.config.Log,
	})
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := described.Write(&text); err != nil {
		return err
	}
	return renameio.WriteFile(saved, text.Bytes(), 0o600)
}

// settings shortens the waits of a real cluster, so that a person watching sees hosts sleep and failures noticed.
func (c *Cluster) settings() protocol.Settings {
	s := protocol.DefaultSettings()
	s.Mode, s.SleepAfter, s.BootsPerDay = protocol.Act, c.config.SleepAfter, 10_000
	s.MinOn, s.MinOff = protocol.Duration(20*time.Second), protocol.Duration(time.Second)
	s.Heartbeat, s.SilentAfter = protocol.Duration(time.Second), protocol.Duration(10*time.Second)
	s.BootGrace, s.ManualHold = protocol.Duration(20*time.Second), protocol.Duration(5*time.Minute)
	var slowest protocol.Duration
	for _, h := range c.Hosts {
		slowest = max(slowest, h.Power.Shutdown.Time)
	}
	s.ShutdownDeadline = 2*slowest + protocol.Duration(30*time.Second)
	return s
}

// applySleepAfter brings the flag to a cluster that has resumed with its own settings.
func (c *Cluster) applySleepAfter(ctx context.Context) error {
	settings, err := c.Client.Settings(ctx)
	if err != nil || c.config.SleepAfter == 0 || c.config.SleepAfter == settings.SleepAfter {
		return err
	}
	settings.SleepAfter = c.config.SleepAfter
	return c.Client.SetSettings(ctx, settings)
}

// Close stops all that Start started, tasks included. Controllers go first, so that they see no host fail.
func (c *Cluster) Close() error {
	errs := []error{os.RemoveAll(c.path(ClientFile))}
	if c.Client != nil {
		c.Client.Close()
	}
	c.controllers.stop()
	if c.site != nil {
		errs = append(errs, c.site.Close())
	}
	return errors.Join(append(errs, c.lock.Unlock())...)
}
