package study

import (
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/heporcloud/hepor/internal/staged"
	"github.com/heporcloud/hepor/simhost/replay"
)

const (
	// subject is the policy whose savings are told.
	subject = "hepor"
	// fairBaseline is in every comparison, since a careful Slurm administrator would get it without Hepor.
	fairBaseline = "idle-timeout-efficient"
	// mostAtOnce bounds the memory of a comparison.
	mostAtOnce = 4
)

// Comparison is what comparison.json holds.
type Comparison struct {
	Synthetic bool      `json:"synthetic"`
	Results   []*Result `json:"results"`
	Savings   []Saving  `json:"savings"`
}

// Saving is how Hepor's own policy did against another. Its amounts are negative where it did worse.
type Saving struct {
	Against       string  `json:"against"`
	EnergyKWh     float64 `json:"energy_kwh"`
	EnergyPercent float64 `json:"energy_percent"`
	Cost          float64 `json:"cost"`
	// TurnaroundPercent is how much shorter the mean turnaround is.
	TurnaroundPercent float64 `json:"turnaround_percent"`
}

// Lineup returns the built-in policies of these names, with Hepor's own and the fairest baseline. No names mean all.
func Lineup(names []string) ([]replay.Policy, error) {
	wanted := map[string]bool{subject: true, fairBaseline: true}
	for _, name := range names {
		policy, err := replay.Named(name)
		if err != nil {
			return nil, err
		}
		wanted[policy.Name] = true
	}
	unwanted := func(p replay.Policy) bool { return len(names) > 0 && !wanted[p.Name] }
	return slices.DeleteFunc(replay.Policies(), unwanted), nil
}

// Compare replays each policy and writes the HTML report to the file named report. If folder is set, it gets
// comparison.json and a folder of results for each policy. Nothing appears unless everything does.
func (s *Study) Compare(ctx context.Context, policies []replay.Policy, folder, report string, progress Progress,
) (*Comparison, error) {
	var files staged.Files
	defer files.Discard()
	page, err := files.Create(report)
	if err != nil {
		return nil, err
	}
	outs, data := make([]outputs, len(policies)), io.Discard
	if folder != "" {
		for i, policy := range policies {
			if outs[i], err = stage(&files, filepath.Join(folder, policy.Name)); err != nil {
				return nil, err
			}
		}
		if data, err = files.Create(filepath.Join(folder, "comparison.json")); err != nil {
			return nil, err
		}
	}
	results, err := s.replayAll(ctx, policies, outs, progress)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Synthetic: s.inputs.Synthetic, Results: results, Savings: savings(results)}
	if err := writeJSON(data, c); err != nil {
		return nil, err
	}
	if err := c.writeReport(page); err != nil {
		return nil, fmt.Errorf("write %s: %w", report, err)
	}
	return c, files.Commit()
}

func (s *Study) replayAll(ctx context.Context, policies []replay.Policy, outs []outputs, progress Progress,
) ([]*Result, error) {
	var lock sync.Mutex
	results, allEnded := make([]*Result, len(policies)), 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	for i, policy := range policies {
		group.Go(func() (err error) {
			counted := 0
			count := func(ended, total int) {
				lock.Lock()
				defer lock.Unlock()
				allEnded, counted = allEnded+ended-counted, ended
				progress(allEnded, total*len(policies))
			}
			if results[i], err = s.replay(ctx, policy, outs[i], count); err != nil {
				return fmt.Errorf("%s: %w", policy.Name, err)
			}
			count(results[i].Jobs, results[i].Jobs)
			return nil
		})
	}
	return results, group.Wait()
}

func savings(results []*Result) []Saving {
	at := slices.IndexFunc(results, func(r *Result) bool { return r.Policy == subject })
	all := []Saving{}
	for i, other := range results {
		if at < 0 || i == at {
			continue
		}
		own := results[at]
		all = append(all, Saving{
			Against: other.Policy, EnergyKWh: other.EnergyKWh - own.EnergyKWh, Cost: other.Cost - own.Cost,
			EnergyPercent:     percentBelow(own.EnergyKWh, other.EnergyKWh),
			TurnaroundPercent: percentBelow(float64(own.MeanTurnaround), float64(other.MeanTurnaround)),
		})
	}
	return all
}

func percentBelow(value, base float64) float64 {
	if base == 0 {
		return 0
	}
	return 100 * (base - value) / base
}

// negligible is the percentage that rounds to 0.0.
const negligible = 0.05

// String tells the saving, or the loss, in a sentence.
func (s Saving) String() string {
	energy := "uses the same energy"
	if math.Abs(s.EnergyPercent) >= negligible {
		energy = fmt.Sprintf("uses %.1f%% %s energy (%s kWh, costing %s)", math.Abs(s.EnergyPercent),
			bySign(s.EnergyPercent, "less", "more"), amount(math.Abs(s.EnergyKWh)), money(math.Abs(s.Cost)))
	}
	speed := "as soon"
	if math.Abs(s.TurnaroundPercent) >= negligible {
		speed = fmt.Sprintf("%.1f%% %s", math.Abs(s.TurnaroundPercent), bySign(s.TurnaroundPercent, "sooner", "later"))
	}
	return fmt.Sprintf("Against %s, Hepor %s, and jobs end %s on average.", s.Against, energy, speed)
}

func bySign(value float64, positive, negative string) string {
	if value > 0 {
		return positive
	}
	return negative
}
