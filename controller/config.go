package controller

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
	_ "time/tzdata" // calendars must agree on every controller, also in an image without zone files

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/internal/machine"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

// ReadyFile in the data folder holds the controller's protocol.Endpoints as JSON. It is removed at each start and
// stop, and written once the controller is a voting member that knows the leader, and any client file is there.
const ReadyFile = "ready.json"

// Config is one controller's own configuration. What the controllers share is in protocol.Settings.
type Config struct {
	// Name identifies the controller for as long as its data folder lasts. The default is the host's short name.
	Name string `yaml:"name,omitempty"`
	// DataDir defaults to /var/lib/hepor.
	DataDir string `yaml:"data_dir,omitempty"`
	// KeyFile holds the seal key, which is the same on all controllers. Init creates it. The default
	// is seal.key in DataDir.
	KeyFile string `yaml:"key_file,omitempty"`

	// Listen is the API's host:port, by default 127.0.0.1:7420. The bus, Raft and the bus's routes take the next three
	// ports. Port 0 picks four free ones, which are kept across restarts.
	Listen string `yaml:"listen,omitempty"`
	// Advertise is the host name or address by which others reach the controller. The default is Listen's host, or the
	// machine's host name if that stands for every address.
	Advertise string `yaml:"advertise,omitempty"`
	// Machine overrides the hardware's identity. A host whose agent reports the same one never sleeps.
	Machine protocol.MachineID `yaml:"machine,omitempty"`

	// Init creates a cluster, and Join enters the one at these API addresses. Both count only while DataDir is new.
	// Init creates none if KeyFile or ClientFile exists, or an address of Join answers: it then joins, or refuses.
	Init bool     `yaml:"init,omitempty"`
	Join []string `yaml:"join,omitempty"`
	// Settings are those that Init starts with. In a file, what is left out keeps its default.
	Settings *protocol.Settings `yaml:"settings,omitempty"`
	// ClientFile is where Init writes the first administrator's client file, by default client.yaml in DataDir.
	ClientFile string `yaml:"client_file,omitempty"`

	Retention Retention `yaml:"retention,omitempty"`
	// AgentCertificate is the lifetime of an agent's certificate. The default is 90 days.
	AgentCertificate protocol.Duration `yaml:"agent_certificate,omitempty"`
	// ElectionTimeout is how long a leader may go unheard. The default is 900 ms.
	ElectionTimeout protocol.Duration `yaml:"election_timeout,omitempty"`
	// SnapshotEvery is the number of log entries between snapshots. The default is 16,384.
	SnapshotEvery uint64 `yaml:"snapshot_every,omitempty"`

	// BMCCAFile holds the PEM certificates of the CAs that are trusted for BMCs without a pinned fingerprint.
	BMCCAFile string `yaml:"bmc_ca_file,omitempty"`
	// PowerCommands are the sets of commands that hosts with the command driver name.
	PowerCommands map[string]PowerCommands `yaml:"power_commands,omitempty"`
	// Webhook is a URL to which the leader posts each alert as JSON.
	Webhook string `yaml:"webhook,omitempty"`
	// NotifyCommand is run by the leader at the end of each job that asks for it, with a message on its standard input.
	NotifyCommand protocol.CommandLine `yaml:"notify_command,omitempty"`

	Dashboard Dashboard `yaml:"dashboard,omitempty"`

	// Log defaults to slog.Default.
	Log *slog.Logger `yaml:"-"`
}

// Retention limits what a controller keeps of the past. A zero field takes its default.
type Retention struct {
	// Jobs (90 days) and MaxJobs (500,000) limit ended jobs, and their output with them.
	Jobs    protocol.Duration `yaml:"jobs,omitempty"`
	MaxJobs int               `yaml:"max_jobs,omitempty"`
	// Events (90 days) and Audit (400 days) limit the two logs, and MaxEvents (1,000,000) each of them.
	Events    protocol.Duration `yaml:"events,omitempty"`
	Audit     protocol.Duration `yaml:"audit,omitempty"`
	MaxEvents int               `yaml:"max_events,omitempty"`
	// Rollups (14 days) limits five-minute sums of energy, Totals (10 years) daily ones, and MaxSums (2,000,000) each.
	Rollups protocol.Duration `yaml:"rollups,omitempty"`
	Totals  protocol.Duration `yaml:"totals,omitempty"`
	MaxSums int               `yaml:"max_sums,omitempty"`
	// Output (10 GiB) limits the output of all jobs together.
	Output protocol.Bytes `yaml:"output,omitempty"`
}

// PowerCommands switch the outlets of a PDU or a smart plug. Each is a program and its arguments, run without a shell,
// with the host's name in HEPOR_HOST and its outlet in HEPOR_OUTLET.
type PowerCommands struct {
	On  []string `yaml:"on"`
	Off []string `yaml:"off"`
	// Status prints on or off. Watts, if set, prints a number.
	Status []string `yaml:"status"`
	Watts  []string `yaml:"watts,omitempty"`
	// Env holds NAME=VALUE pairs, and is the place for secrets.
	Env []string `yaml:"env,omitempty"`
}

// ReadConfig reads a YAML file, and refuses keys that it does not know.
func ReadConfig(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	config := Config{Settings: new(protocol.DefaultSettings())}
	if err := yamlfile.Read(file, &config); err != nil {
		return Config{}, fmt.Errorf("read the configuration %s: %w", path, err)
	}
	return config, nil
}

const day = protocol.Duration(24 * time.Hour)

// complete returns c, checked and with its defaults filled in. It leaves Name alone, which a data folder may hold
// already.
func (c Config) complete() (Config, error) {
	c.DataDir = cmp.Or(c.DataDir, "/var/lib/hepor")
	c.KeyFile = cmp.Or(c.KeyFile, filepath.Join(c.DataDir, "seal.key"))
	c.ClientFile = cmp.Or(c.ClientFile, filepath.Join(c.DataDir, "client.yaml"))
	c.Listen = withPort(cmp.Or(c.Listen, "127.0.0.1"))
	c.Settings = cmp.Or(c.Settings, new(protocol.DefaultSettings()))
	c.AgentCertificate = cmp.Or(c.AgentCertificate, 90*day)
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, protocol.Duration(900*time.Millisecond))
	c.SnapshotEvery = cmp.Or(c.SnapshotEvery, 16_384)
	c.Log = cmp.Or(c.Log, slog.Default())
	if c.Machine == "" {
		c.Machine = machine.ID("/")
	}
	r := c.Retention
	c.Retention = Retention{
		Jobs: cmp.Or(r.Jobs, 90*day), MaxJobs: cmp.Or(r.MaxJobs, 500_000),
		Events: cmp.Or(r.Events, 90*day), Audit: cmp.Or(r.Audit, 400*day), MaxEvents: cmp.Or(r.MaxEvents, 1_000_000),
		Rollups: cmp.Or(r.Rollups, 14*day), Totals: cmp.Or(r.Totals, 3650*day), MaxSums: cmp.Or(r.MaxSums, 2_000_000),
		Output: cmp.Or(r.Output, 10*protocol.GiB),
	}
	if err := c.validate(); err != nil {
		return c, fmt.Errorf("check the configuration: %w", err)
	}
	return c, nil
}

const defaultPort = "7420"

func withPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), defaultPort)
}

func (c *Config) validate() error {
	r := &c.Retention
	_, _, advertisesPort := net.SplitHostPort(c.Advertise)
	switch {
	case advertisesPort == nil:
		return fmt.Errorf("advertise: give %q without a port; the ports are those of listen", c.Advertise)
	case c.ElectionTimeout.Std() < 50*time.Millisecond:
		return errors.New("election_timeout: must be at least 50ms")
	case c.AgentCertificate.Std() < time.Second:
		return errors.New("agent_certificate: must be at least 1s")
	case min(r.Jobs, r.Events, r.Audit, r.Rollups, r.Totals) < 0, min(r.MaxJobs, r.MaxEvents, r.MaxSums) < 0, r.Output < 0:
		return errors.New("retention: no limit can be negative")
	}
	if c.Name != "" && protocol.HostName(c.Name).Validate() != nil {
		return fmt.Errorf("name: %q is not up to 63 lower-case letters, digits, - and _", c.Name)
	}
	if hook, err := url.Parse(c.Webhook); c.Webhook != "" &&
		(err != nil || hook.Host == "" || hook.Scheme != "http" && hook.Scheme != "https") {
		return errors.New("webhook: must be a URL that starts with https:// or http://")
	}
	for name, commands := range c.PowerCommands {
		if err := bmc.Command(commands).Validate(); err != nil {
			return fmt.Errorf("power_commands: %s: %w", name, err)
		}
	}
	// "Local" would mean another zone on each controller.
	if _, err := time.LoadLocation(c.Settings.TimeZone); err != nil || c.Settings.TimeZone == "Local" {
		return fmt.Errorf("settings: time_zone: %q is unknown; write one such as Europe/Berlin", c.Settings.TimeZone)
	}
	if err := c.Settings.Validate(); err != nil {
		return fmt.Errorf("settings: %w", err)
	}
	return c.Dashboard.validate()
}
