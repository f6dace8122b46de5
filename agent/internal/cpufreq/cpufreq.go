// Package cpufreq keeps a host under a watt cap by lowering its processors' highest frequency. It changes nothing
// until there is a cap, and puts back what it found once that is lifted, also after a restart of the agent.
package cpufreq

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

const stateFile = "cpufreq.json"

// kHz is the unit of cpufreq.
type kHz int64

// Limiter is not safe for concurrent use.
type Limiter struct {
	sys   string
	state *statedir.Dir
	// found holds each policy's own limit while Hepor's replaces it.
	found map[string]kHz
	// speed is the limit in force, from 0 for the lowest frequency to 1 for the one that was found.
	speed float64
}

// Open continues from the limits saved in the state folder. If that file is damaged, it assumes the hardware's maximum
// frequencies.
func Open(sys string, state *statedir.Dir) (*Limiter, error) {
	found, err := statedir.Read[map[string]kHz](state, stateFile)
	if errors.Is(err, statedir.ErrDamaged) {
		found, err = frequencies(sys, "cpuinfo_max_freq"), nil
	}
	return &Limiter{sys: sys, state: state, found: found, speed: 1}, err
}

// Draw is what a host drew lately.
type Draw struct {
	Watts, Idle protocol.Watts
	Source      protocol.WattsSource
}

// Keep takes one step towards the limit, which is zero for none. Call it after each sample.
func (l *Limiter) Keep(limit protocol.Watts, draw Draw) error {
	if limit == 0 {
		return l.restore()
	}
	if l.found == nil {
		if err := l.saveLimits(); err != nil {
			return err
		}
	}
	l.speed = nextSpeed(l.speed, limit, draw)
	return l.apply()
}

// nextSpeed assumes that the watts above idle are proportional to the speed.
func nextSpeed(speed float64, limit protocol.Watts, draw Draw) float64 {
	const step, margin = 0.05, 0.93
	allowed := min(max(float64((limit-draw.Idle)/max(draw.Watts-draw.Idle, 0.001)), 0), 1)
	switch {
	case draw.Source == protocol.FromNowhere:
		return speed
	case draw.Source == protocol.FromModel:
		return allowed // The curve tells the draw at full speed, whatever the limit.
	case draw.Watts > limit:
		return max(min(speed*allowed, speed-step), 0)
	case draw.Watts < margin*limit:
		return min(speed+step, 1)
	default:
		return speed
	}
}

// frequencies reads one file of each policy.
func frequencies(sys, file string) map[string]kHz {
	found := map[string]kHz{}
	for _, policy := range sysfs.Find(sys, "devices/system/cpu/cpufreq/policy*") {
		if frequency, ok := sysfs.Number(policy, file); ok {
			found[policy] = kHz(frequency)
		}
	}
	return found
}

func (l *Limiter) saveLimits() error {
	found := frequencies(l.sys, "scaling_max_freq")
	if len(found) == 0 {
		return errors.New("this host has no cpufreq")
	}
	if err := statedir.Write(l.state, stateFile, found); err != nil {
		return err
	}
	l.found = found
	return nil
}

func (l *Limiter) apply() error {
	var errs []error
	for policy, highest := range l.found {
		lowest, _ := sysfs.Number(policy, "cpuinfo_min_freq")
		limit := lowest + int64(l.speed*float64(int64(highest)-lowest))
		err := os.WriteFile(filepath.Join(policy, "scaling_max_freq"), strconv.AppendInt(nil, limit, 10), 0o600)
		if !errors.Is(err, fs.ErrNotExist) { // The host may have booted with fewer processors.
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (l *Limiter) restore() error {
	if l.found == nil {
		return nil
	}
	l.speed = 1
	if err := l.apply(); err != nil {
		return err
	}
	l.found = nil
	return os.Remove(l.state.Path(stateFile))
}
