// Package compare turns what a person asks of "hepor sim" into replays, and their outcome into files, figures and
// words.
//
// It owns the inputs' labels, prices and the report. It has no part in what happens within a replay.
package compare

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/replay"
	"github.com/heporcloud/hepor/simhost/synthetic"
	"github.com/heporcloud/hepor/simhost/trace"
)

// Request is what to replay.
type Request struct {
	// Fleet is a file, or empty for the built-in fleet. Trace is a log, or empty for a synthetic workload.
	Fleet, Trace string
	TraceOptions trace.Options
	Load         LoadRequest
	Scale        int
	From, Until  protocol.Duration
	HostOrder    replay.HostOrder
	// MixPlatforms spreads the jobs over the four platforms.
	MixPlatforms bool
	// Seed drives the synthetic workload, MixPlatforms and a random HostOrder.
	Seed uint64
	// Contention is as in replay.Options.
	Contention *float64
	Contracts  Contracts
	// Set changes the default settings. Each is KEY=VALUE.
	Set    []string
	Tariff Tariff
}

// Tariff turns the hosts' energy into money, in whatever currency its price has.
type Tariff struct {
	Price float64 `json:"price_per_kwh"`
	// PUE is what the site draws, with cooling and losses, for each watt of the hosts.
	PUE float64 `json:"pue"`
}

// Cost returns what the site pays when the hosts use so many kWh.
func (t Tariff) Cost(kWh float64) float64 { return kWh * t.PUE * t.Price }

func (t Tariff) String() string { return fmt.Sprintf("%g a kWh and a PUE of %g", t.Price, t.PUE) }

// Inputs is the part of a request that a replay.Summary does not record. Files go by their last name, so that a
// result does not depend on the folder from which it was asked for.
type Inputs struct {
	Fleet       string `json:"fleet"`
	Trace       string `json:"trace"`
	TraceFormat string `json:"trace_format"`
	// Synthetic says that the jobs, or else their platforms, are made up.
	Synthetic    bool `json:"synthetic"`
	MixPlatforms bool `json:"mix_platforms"`
	// Notes say what had to be assumed of the work.
	Notes []string `json:"notes"`
	Set   []string `json:"set"`
	Tariff
	Grid

	workload workload
}

// workload is the kind of what is replayed. It decides which figures are shown.
type workload int

const (
	batchJobs workload = iota
	measuredVMs
	mixedJobs
	serviceLoad
)

// Caution returns what must go with every result of these inputs, or "".
func (i *Inputs) Caution() string {
	switch {
	case i.TraceFormat == synthetic.Format:
		return "The workload is synthetic, and says nothing of your cluster. Replay its own log with --trace."
	case i.MixPlatforms:
		return "The jobs are the log's, but their platforms, slowdowns and freedom to move are synthetic."
	}
	return ""
}

// Setup is a request whose inputs have been read.
type Setup struct {
	inputs  Inputs
	options replay.Options
}

// Open checks a request and reads its files.
func Open(request *Request) (*Setup, error) {
	if err := request.validate(); err != nil {
		return nil, err
	}
	s := &Setup{
		inputs: Inputs{
			Fleet: "built-in lab, with illustrative figures", Set: append([]string{}, request.Set...), Tariff: request.Tariff,
		},
		options: replay.Options{
			Fleet: fleet.Lab(), Scale: request.Scale, From: request.From.Std(), Until: request.Until.Std(),
			HostOrder: request.HostOrder, Seed: request.Seed, Contention: request.Contention,
		},
	}
	var err error
	if request.Fleet != "" {
		s.inputs.Fleet = filepath.Base(request.Fleet)
		s.options.Fleet, err = fleet.Load(request.Fleet)
		if err != nil {
			return nil, err
		}
	}
	hosts, err := s.options.Fleet.Hosts(request.Scale)
	if err != nil {
		return nil, err
	}
	if request.Load.File != "" {
		err = s.readService(request)
	} else {
		err = s.readWork(request, hosts)
		if err == nil {
			err = s.readContracts(request)
		}
	}
	if err != nil {
		return nil, err
	}
	log := cmp.Or(s.options.Trace, &trace.Trace{})
	defaults := replay.DefaultSettings(s.options.Fleet, log)
	s.options.Settings, err = settings(defaults, request.Set, s.options.Fleet)
	if err != nil {
		return nil, fmt.Errorf("--set: %w", err)
	}
	if jobs := log.Jobs; len(jobs) > 0 && request.From.Std() > jobs[len(jobs)-1].Submit {
		return nil, fmt.Errorf("--from %v is after the last submission, which is %s into the log",
			request.From, about(jobs[len(jobs)-1].Submit))
	}
	return s, nil
}

func (s *Setup) readWork(request *Request, hosts []fleet.Host) (err error) {
	var log *trace.Trace
	in := &s.inputs
	if request.Trace == "" {
		log = synthetic.Workload(request.Seed, hosts)
		in.Trace, in.Synthetic = fmt.Sprintf("synthetic, %d days from seed %d", synthetic.Days, request.Seed), true
	} else {
		in.Trace = filepath.Base(request.Trace)
		log, err = trace.Open(request.Trace, request.TraceOptions)
		if err != nil {
			return err
		}
	}
	in.TraceFormat, in.Notes = log.Format, append([]string{}, log.Notes...)
	if profile := log.Jobs[0].Profile; profile != nil && len(profile.Use) > 0 {
		in.workload = measuredVMs
	}
	if request.MixPlatforms {
		log, err = synthetic.Mix(request.Seed, log)
		if err != nil {
			return fmt.Errorf("--mix-platforms: %w", err)
		}
		in.workload, in.Synthetic, in.MixPlatforms = mixedJobs, true, true
		in.Notes = append(in.Notes,
			"platforms, slowdowns and any missing memory are synthetic, and gangs run as independent tasks")
	}
	s.options.Trace = log
	return nil
}

func (r *Request) validate() error {
	options := &r.TraceOptions
	switch {
	case !(r.Tariff.Price >= 0 && r.Tariff.Price <= 1e9):
		return fmt.Errorf("--price %g is not a price; give that of one kWh, such as 0.25", r.Tariff.Price)
	case !(r.Tariff.PUE >= 1 && r.Tariff.PUE <= 10):
		return fmt.Errorf("--pue %g is not between 1 and 10; it is the site's power divided by the hosts'", r.Tariff.PUE)
	case r.Until != 0 && r.Until <= r.From:
		return fmt.Errorf("--until %v is not after --from %v; both count from the log's first job", r.Until, r.From)
	case r.Trace == "" && (cmp.Or(options.Format, options.DateOrder) != "" || len(options.Columns) > 0):
		return errors.New("the --trace-... flags say how to read a log; name it with --trace")
	}
	return nil
}

func about(d time.Duration) string { return protocol.Duration(d).About() }
