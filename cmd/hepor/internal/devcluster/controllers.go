package devcluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"

	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller"
	"github.com/heporcloud/hepor/internal/child"
	"github.com/heporcloud/hepor/protocol"
)

const (
	maxControllers = 7
	startTimeout   = 2 * time.Minute
	stopTimeout    = 5 * time.Second
	readyPoll      = 20 * time.Millisecond
	// A killed controller stays away long enough for the others to elect one of themselves, if there are others.
	restartAlone, restartAmongOthers = time.Second, 5 * time.Second
)

// controllers holds controller-N at index N-1.
type controllers []*child.Child

func (all controllers) stop() {
	var stopping sync.WaitGroup
	for _, process := range all {
		stopping.Go(func() { process.Stop(stopTimeout) })
	}
	stopping.Wait()
}

func controllerName(number int) string { return fmt.Sprintf("controller-%d", number) }

// usedControllers counts the controllers that the folder has had.
func (c *Cluster) usedControllers() int {
	count := 0
	for exists(c.path(controllerName(count + 1))) {
		count++
	}
	return count
}

func (c *Cluster) countControllers() (int, error) {
	used := c.usedControllers()
	count := cmp.Or(c.config.Controllers, used, 1)
	switch {
	case count < 1 || count > maxControllers:
		return 0, fmt.Errorf("--controllers: %d is not between 1 and %d", count, maxControllers)
	case count < used:
		return 0, fmt.Errorf("--controllers: the cluster in %s has %d, and can only grow; for fewer choose another folder",
			c.config.Dir, used)
	}
	return count, nil
}

// startControllers returns an administrator's client file that names them all. Those that have run before start
// together, as none can lead alone, and new ones then join one by one.
func (c *Cluster) startControllers(ctx context.Context, count int) (admin client.Config, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it was not ready within %v", startTimeout))
	defer cancel()
	if exists(c.path(adminFile)) {
		admin, err = client.Load(c.path(adminFile))
		if err != nil {
			return admin, err
		}
	}
	for used := c.usedControllers(); len(c.controllers) < count; {
		if err := c.startController(count, admin.Addresses, fail); err != nil {
			return admin, err
		}
		if len(c.controllers) < used {
			continue
		}
		admin, err = c.awaitControllers(ctx)
		if err != nil {
			return admin, err
		}
	}
	return admin, nil
}

// startController starts the next one. It calls fail whenever the process ends with an error of its own.
func (c *Cluster) startController(count int, members []string, fail func(error)) error {
	name := controllerName(len(c.controllers) + 1)
	dir := c.path(name)
	host, port, err := net.SplitHostPort(cmp.Or(c.config.Listen, ":0"))
	if err != nil {
		return fmt.Errorf("--listen: %w; write HOST:PORT, such as 127.0.0.1:0", err)
	}
	config := controller.Config{
		Name: name, DataDir: filepath.Join(dir, "data"), KeyFile: c.path(keyFile),
		Machine: protocol.MachineID("emulated-" + name),
	}
	if len(c.controllers) == 0 {
		config.Init, config.Settings, config.ClientFile = true, new(c.settings()), c.path(adminFile)
	} else {
		config.Join, port = members, "0"
	}
	config.Listen = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	text, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	configFile := filepath.Join(dir, "controller.yaml")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(configFile, text, 0o600),
		os.RemoveAll(filepath.Join(config.DataDir, controller.ReadyFile))); err != nil {
		return fmt.Errorf("prepare %s: %w", name, err)
	}
	service := child.Service{
		Command: []string{c.config.Program, "controller", "run", "--config", configFile},
		Dir:     dir, RestartAfter: restartAmongOthers, Log: c.config.Log,
		Exited: func(code int) bool {
			if code > 0 {
				fail(fmt.Errorf("%s ended with %s", name, child.LastWords(dir)))
			}
			return true
		},
	}
	if count == 1 {
		service.RestartAfter = restartAlone
	}
	c.controllers = append(c.controllers, child.Start(service))
	return nil
}

func (c *Cluster) awaitControllers(ctx context.Context) (client.Config, error) {
	var addresses []string
	for len(addresses) < len(c.controllers) {
		dir := c.path(controllerName(len(addresses) + 1))
		var endpoints protocol.Endpoints
		if data, err := os.ReadFile(filepath.Join(dir, "data", controller.ReadyFile)); err == nil &&
			json.Unmarshal(data, &endpoints) == nil {
			addresses = append(addresses, endpoints.API)
			continue
		}
		if !backoff.Sleep(ctx, readyPoll) {
			return client.Config{}, fmt.Errorf("start the controller in %s: %w", dir, context.Cause(ctx))
		}
	}
	admin, err := client.Load(c.path(adminFile))
	admin.Addresses = addresses
	return admin, err
}
