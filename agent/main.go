package agent

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/guestinit"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

const (
	defaultConfigFile = "/etc/hepor/agent.yaml"
	tokenVariable     = "HEPOR_JOIN_TOKEN"
	shimCommand       = "shim"
)

const usage = `hepor-agent runs a Hepor cluster's tasks on this host.

Usage:
  hepor-agent join ADDRESS[,ADDRESS] --token TOKEN   enrol this host, once; an address is a controller's HOST:PORT
  hepor-agent [run]                                  run the agent; ending it leaves its tasks running
  hepor-agent build-guest                            make the vm-container guest from Debian's packages
  hepor-agent version

Flags:
  --config FILE          the configuration (default ` + defaultConfigFile + `, if it exists)
  --state-dir FOLDER     the host's key and the agent's memory (default /var/lib/hepor-agent)
  --guest-dir FOLDER     the vm-container guest (default /var/lib/hepor-guest)

Flags of join:
  --token TOKEN          from "hepor join-token"; or set ` + tokenVariable + `, which other users cannot see
  --token-file FILE      a file that holds the token
  --name NAME            the host's name (default: its host name without the domain)

Flags of run:
  --cgroup-parent PATH   a delegated cgroup for the tasks (default: the agent's own)
  --no-cgroups           run tasks without limits
  --verbose              log each attempt's end
`

// usageError is a mistake on the command line.
type usageError struct{ error }

// Main is the program hepor-agent. It takes the arguments after the program's name and returns the exit code. Another
// program can hold the agent by passing, as reexec, the arguments that come before args and lead it here.
func Main(args []string, reexec ...string) int {
	if guestinit.Called() {
		fmt.Fprintln(os.Stderr, "hepor-agent:", guestinit.Run())
		return 1
	}
	if code, called := asSlurm(args); called {
		return code
	}
	if len(args) == 1 && monitors[args[0]] != nil {
		return monitors[args[0]]()
	}
	err := dispatch(args, reexec)
	switch _, misused := errors.AsType[usageError](err); {
	case err == nil:
		return 0
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return 0
	case errors.Is(err, errShutdown):
		return core.ExitShutdown
	case errors.Is(err, errSuspend):
		return core.ExitSuspend
	case misused:
		fmt.Fprintf(os.Stderr, "hepor-agent: %v; see \"hepor-agent --help\"\n", err)
		return 2
	default:
		fmt.Fprintln(os.Stderr, "hepor-agent:", err)
		return 1
	}
}

// commandLine is the arguments as understood.
type commandLine struct {
	words                        []string
	configFile, token, tokenFile string
	verbose, version             bool
}

// parse applies the flags to config. They may come before, between or after the other arguments.
func (c *commandLine) parse(args []string, config *Config) error {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&c.configFile, "config", "", "")
	flags.StringVar(&c.token, "token", os.Getenv(tokenVariable), "")
	flags.StringVar(&c.tokenFile, "token-file", "", "")
	flags.BoolVar(&c.verbose, "verbose", false, "")
	flags.BoolVar(&c.version, "version", false, "")
	flags.StringVar(&config.StateDir, "state-dir", config.StateDir, "")
	flags.StringVar((*string)(&config.Name), "name", string(config.Name), "")
	flags.StringVar(&config.CgroupParent, "cgroup-parent", config.CgroupParent, "")
	flags.StringVar(&config.GuestDir, "guest-dir", config.GuestDir, "")
	flags.BoolVar(&config.NoCgroups, "no-cgroups", config.NoCgroups, "")
	for c.words = nil; ; args = flags.Args()[1:] {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			return err
		} else if err != nil {
			return usageError{err}
		}
		if flags.NArg() == 0 {
			return nil
		}
		c.words = append(c.words, flags.Arg(0))
	}
}

func dispatch(args, reexec []string) error {
	var line commandLine
	if err := line.parse(args, new(Config)); err != nil {
		return err
	}
	command := "run"
	if line.version {
		command = "version"
	} else if len(line.words) > 0 {
		command = line.words[0]
	}
	switch command {
	case shimCommand:
		return shim.Run()
	case "help":
		return flag.ErrHelp
	case "version":
		_, err := fmt.Println("hepor-agent", version.String())
		return err
	case "run", "join", "build-guest":
	default:
		return usageError{fmt.Errorf("%q is not a command", command)}
	}
	config, err := line.config(args)
	if err != nil {
		return err
	}
	config.Reexec = reexec
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if command == "join" {
		return line.join(ctx, config)
	}
	if len(line.words) > 1 {
		return usageError{fmt.Errorf("%s takes no argument such as %q", command, line.words[1])}
	}
	if command == "build-guest" {
		return buildGuest(ctx, config)
	}
	tuneRuntime()
	return Run(ctx, config)
}

// tuneRuntime tunes the runtime for a small heap, unless the environment does. By default it would gather 4 MiB of
// garbage, and keep caches and collectors for each of a large host's cores.
func tuneRuntime() {
	const gcPercent, maxCores = 40, 4
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) > maxCores {
		runtime.GOMAXPROCS(maxCores)
	}
}

func buildGuest(ctx context.Context, config Config) error {
	config, err := config.complete()
	if err != nil {
		return err
	}
	if err := guestinit.Build(ctx, config.GuestDir); err != nil {
		return fmt.Errorf("build the guest: %w", err)
	}
	fmt.Printf("Built the guest in %s. A running agent finds it within a minute.\n", config.GuestDir)
	return nil
}

func (c *commandLine) config(args []string) (config Config, err error) {
	config, err = ReadConfig(cmp.Or(c.configFile, defaultConfigFile))
	if c.configFile == "" && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return config, err
	}
	options := &slog.HandlerOptions{Level: slog.LevelInfo}
	if c.verbose {
		options.Level = slog.LevelDebug
	}
	config.Log = slog.New(slog.NewTextHandler(os.Stderr, options))
	err = c.parse(args, &config)
	return config, err
}

func (c *commandLine) join(ctx context.Context, config Config) error {
	addresses := strings.FieldsFunc(strings.Join(c.words[1:], ","), func(r rune) bool { return r == ',' || r == ' ' })
	if len(addresses) == 0 {
		return usageError{errors.New("join needs the address of a controller")}
	}
	for i, address := range addresses {
		addresses[i] = strings.TrimSuffix(strings.TrimPrefix(address, "https://"), "/")
		if _, _, err := net.SplitHostPort(addresses[i]); err != nil {
			return usageError{fmt.Errorf("%q is not a controller's HOST:PORT", address)}
		}
	}
	text := []byte(c.token)
	if c.tokenFile != "" {
		var err error
		text, err = os.ReadFile(c.tokenFile)
		if err != nil {
			return fmt.Errorf("read the token: %w", err)
		}
	} else if c.token == "" {
		return usageError{errors.New("join needs --token, --token-file or " + tokenVariable)}
	}
	var token protocol.JoinToken
	if err := token.UnmarshalText(text); err != nil {
		return err
	}
	if err := Join(ctx, config, addresses, token); err != nil {
		return err
	}
	name, err := config.hostName()
	fmt.Printf("Joined as %s. Start the agent with \"systemctl enable --now hepor-agent\" or \"hepor-agent run\".\n", name)
	return err
}
