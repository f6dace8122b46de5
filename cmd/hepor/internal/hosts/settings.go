package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

// hostSetting is a flag of "host add" and "host set", and a column of "host import".
type hostSetting struct {
	name, unit, help string
	set              func(config *protocol.HostConfig, text string) error
}

var hostSettings = []hostSetting{
	{"sleep", "bool", "let Hepor put the host to sleep, once it has passed a wake test",
		func(c *protocol.HostConfig, text string) error { return parseInto(&c.Sleep, text) }},
	{"keep-awake", "hours", `when it stays on, such as "mon-fri 08:00-18:00; sat 10:00-14:00"`,
		func(c *protocol.HostConfig, text string) error { return parseHours(&c.KeepAwake, text) }},
	{"ignore", "list", `others' workloads that do not keep it awake, such as "container:cadvisor,pod:kube-system/*"`,
		func(c *protocol.HostConfig, text string) error { c.Ignore = splitList(text); return nil }},
	{"labels", "list", "words by which a job's --constraint picks it",
		func(c *protocol.HostConfig, text string) error { c.Labels = splitList(text); return nil }},
	{"groups", "list", "its partitions, and the watt budgets that it counts against",
		func(c *protocol.HostConfig, text string) error { c.Groups = splitList(text); return nil }},
	{"login", "bool", `serve "hepor login" there, trusting its word on who is asking`,
		func(c *protocol.HostConfig, text string) error { return parseInto(&c.Login, text) }},
	{"mounts", "list", "folders that must be mounted before it takes work",
		func(c *protocol.HostConfig, text string) error { c.Readiness.Mounts = splitList(text); return nil }},
	{"health-script", "path", "a program on the host that must exit 0 before it takes work",
		func(c *protocol.HostConfig, text string) error { c.Readiness.Script = text; return nil }},
	{"watts", "list", "its power curve, evenly spaced from idle to full load (default: learnt)",
		func(c *protocol.HostConfig, text string) error { return parseInto(&c.Model.Watts, "["+text+"]") }},
	{"off-watts", "number", "what it draws while off",
		func(c *protocol.HostConfig, text string) error { return parseInto(&c.Model.OffWatts, text) }},
	{"boot-time", "duration", "how long it takes to boot",
		func(c *protocol.HostConfig, text string) error { return parseInto(&c.Model.Boot.Time, text) }},
	{"boot-watts", "number", "what it draws while booting",
		func(c *protocol.HostConfig, text string) error { return parseInto(&c.Model.Boot.Watts, text) }},
	{"shutdown-time", "duration", "how long it takes to shut down",
		func(c *protocol.HostConfig, text string) error { return parseInto(&c.Model.Shutdown.Time, text) }},
	{"shutdown-watts", "number", "what it draws while shutting down",
		func(c *protocol.HostConfig, text string) error { return parseInto(&c.Model.Shutdown.Watts, text) }},
	{"desktop", "bool", "it is somebody's workplace, and takes work only while they are away", setDesktop},
	{"desktop-hours", "hours", "make it a desktop that takes work only in these hours",
		func(c *protocol.HostConfig, text string) error { return parseHours(&desktop(c).Hours, text) }},
	{"desktop-idle", "duration", "how long after the last input a desktop's owner counts as away (default 15m)",
		func(c *protocol.HostConfig, text string) error { return parseInto(&desktop(c).IdleAfter, text) }},
}

// desktop makes a host a desktop, if it is none yet.
func desktop(config *protocol.HostConfig) *protocol.Desktop {
	config.Desktop = cmp.Or(config.Desktop, &protocol.Desktop{IdleAfter: protocol.Duration(15 * time.Minute)})
	return config.Desktop
}

func setDesktop(config *protocol.HostConfig, text string) error {
	var wanted bool
	err := parseInto(&wanted, text)
	desktop(config)
	if !wanted {
		config.Desktop = nil
	}
	return err
}

// parseInto reads a value as a YAML file would. An empty text or list is the zero value.
func parseInto[T any](target *T, text string) error {
	var holder struct{ Value T }
	if text == "[]" {
		text = ""
	}
	if err := yamlfile.Set(&holder, "value", text); err != nil {
		return errors.Unwrap(err)
	}
	*target = holder.Value
	return nil
}

func parseHours(target *protocol.Hours, text string) error {
	var windows []string
	for window := range strings.SplitSeq(text, ";") {
		window = strings.TrimSpace(window)
		if window != "" {
			windows = append(windows, strconv.Quote(window))
		}
	}
	return parseInto(target, "["+strings.Join(windows, ",")+"]")
}

func splitList(text string) (items []string) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// hostFlags are the settings that were given on the command line.
type hostFlags struct {
	changes []func(*protocol.HostConfig) error
}

func newHostFlags(cmd *cobra.Command) *hostFlags {
	f := &hostFlags{}
	cmd.Flags().SortFlags = false
	for _, setting := range hostSettings {
		cli.DeferredFlag(cmd, setting.name, setting.unit, setting.help, &f.changes, setting.set)
	}
	return f
}

func (f *hostFlags) apply(config *protocol.HostConfig) error {
	for _, change := range f.changes {
		if err := change(config); err != nil {
			return err
		}
	}
	if err := config.Validate(); err != nil {
		return fmt.Errorf("check the flags: %w", err)
	}
	return nil
}
