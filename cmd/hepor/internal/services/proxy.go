package services

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/proxyconf"
	"github.com/heporcloud/hepor/cmd/hepor/internal/staged"
	"github.com/heporcloud/hepor/protocol"
)

func newBackendsCommand() *cobra.Command {
	return withOwnService(console.WithJSON(&cobra.Command{
		Use:     "backends SERVICE",
		Short:   "Print the addresses of a service's healthy replicas",
		Long:    "Backends prints one host:port a line, and nothing if no replica is healthy.",
		Example: "  curl http://$(hepor service backends web | head -1)/",
		Args:    cobra.ExactArgs(1),
	}), func(cmd *cobra.Command, c *client.Client, id protocol.JobID, _ []string) error {
		found, err := c.Discover(cmd.Context(), id, "")
		if err != nil {
			return err
		}
		return console.Report(cmd, found, func(out *console.Table) {
			for _, backend := range found.Backends {
				out.Row(backend.Address)
			}
		})
	})
}

const (
	reloadTimeout = 30 * time.Second
	// reloadPause follows every reload.
	reloadPause = 500 * time.Millisecond
	// HAProxy can miss a signal while it is busy with the last one. So a reload within reloadBusyTime of another is
	// repeated after reloadRetryDelay, as is one that failed.
	reloadBusyTime   = 5 * time.Second
	reloadRetryDelay = 1500 * time.Millisecond
)

// proxyFile keeps a proxy's configuration current.
type proxyFile struct {
	cmd          *cobra.Command
	options      proxyconf.Options
	path, reload string
}

func newProxyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy SERVICE",
		Short: "Write a reverse proxy's configuration for a service, and keep it current",
		Long: "Proxy writes the healthy replicas as an nginx upstream or an HAProxy backend. With --watch it rewrites the\n" +
			"file and reloads the proxy at each change, until the service is cancelled. While no controller answers, the\n" +
			"file stays as it is.",
		Example: "  hepor service proxy web --format haproxy\n" +
			"  hepor service proxy web --listen 8080 --out /etc/nginx/conf.d/web.conf --watch --reload 'nginx -s reload'",
		Args: cobra.ExactArgs(1),
	}
	file, flags := proxyFile{cmd: cmd, options: proxyconf.Options{Format: proxyconf.Nginx}}, cmd.Flags()
	flags.Var(cli.TextFlag(&file.options.Format, "proxy"), "format", "nginx or haproxy")
	flags.Var(cli.TextFlag(&file.options.Listen, "address"), "listen", "add a server on this port or address:port")
	flags.StringVar(&file.options.Name, "upstream", "", "the `name` of the upstream or backend (default hepor-NAME)")
	flags.StringVar(&file.path, "out", "", "write to this `file` (default: stdout)")
	flags.StringVar(&file.reload, "reload", "", "a shell `command` to run after each write")
	watch := flags.Bool("watch", false, "keep the file current")
	return withOwnService(cmd, func(cmd *cobra.Command, c *client.Client, id protocol.JobID, _ []string) error {
		if file.path == "" && (*watch || file.reload != "") {
			return cli.UsageError(cmd, errors.New("--watch and --reload need --out"))
		}
		found, err := c.Discover(cmd.Context(), id, "")
		switch {
		case err != nil:
			return err
		case file.path == "":
			_, err = cmd.OutOrStdout().Write(proxyconf.Render(found, file.options))
			return err
		}
		if err := file.write(found); err != nil {
			return err
		}
		if !*watch {
			return file.reloadProxy()
		}
		if err := file.watch(cli.Retrying(cmd, c), found); cmd.Context().Err() == nil {
			return err
		}
		return nil // a signal is the usual end
	})
}

// watch reloads the proxy for the file that has just been written, and then rewrites and reloads at each change until
// the service ends. It continues after a failure, since a proxy with a stale file would soon have no replica.
func (f *proxyFile) watch(c *client.Client, found protocol.Discovery) error {
	failures, printed := console.NewProgressPrinter(f.cmd, "still trying"), ""
	var last time.Time
	for failure := f.reloadProxy(); ; {
		if found.Ended {
			return errors.Join(failure, fmt.Errorf("service %d has been cancelled", found.ID))
		}
		changed := found.Version != printed
		if failure != nil {
			failures.Print(failure.Error())
		} else if changed {
			failures.Reset()
			printed = found.Version
			console.Progress(f.cmd, "%s lists %s", f.path, english.Plural(len(found.Backends), "replica", ""))
		}
		retry := failure != nil || changed && time.Since(last) < reloadBusyTime
		last = time.Now()
		var err error
		found, err = f.next(c, found, retry)
		if err != nil {
			return err
		}
		failure = f.write(found)
		if failure == nil {
			failure = f.reloadProxy()
		}
	}
}

// next waits for the next change. With retry it returns last again after reloadRetryDelay, so that the reload is
// repeated.
func (f *proxyFile) next(c *client.Client, last protocol.Discovery, retry bool) (protocol.Discovery, error) {
	ctx := f.cmd.Context()
	backoff.Sleep(ctx, reloadPause)
	if retry {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, reloadRetryDelay)
		defer cancel()
	}
	found, err := c.Discover(ctx, last.ID, last.Version)
	if errors.Is(err, context.DeadlineExceeded) && retry {
		return last, nil
	}
	return found, err
}

func (f *proxyFile) write(found protocol.Discovery) error {
	var files staged.Files
	defer files.Discard()
	out, err := files.Create(f.path)
	if err != nil {
		return err
	}
	if _, err := out.Write(proxyconf.Render(found, f.options)); err != nil {
		return fmt.Errorf("write %s: %w", f.path, err)
	}
	return files.Commit()
}

func (f *proxyFile) reloadProxy() error {
	if f.reload == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(f.cmd.Context(), reloadTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "/bin/sh", "-c", f.reload)
	command.Stdout, command.Stderr = f.cmd.ErrOrStderr(), f.cmd.ErrOrStderr()
	if err := command.Run(); err != nil {
		return fmt.Errorf("reload the proxy with %q: %w", f.reload, err)
	}
	return nil
}
