package compare

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/heporcloud/hepor/cmd/hepor/internal/staged"
	"github.com/heporcloud/hepor/simhost/replay"
)

// maxParallel bounds the memory of a comparison.
const maxParallel = 4

// Comparison is what comparison.json holds.
type Comparison struct {
	Synthetic bool      `json:"synthetic"`
	Results   []*Result `json:"results"`
	Savings   []Saving  `json:"savings"`
}

// Compare replays each policy and writes the HTML report to the file named report. If folder is set, it gets
// comparison.json and a folder of results for each policy. Nothing appears unless everything does.
func (s *Setup) Compare(ctx context.Context, policies []replay.Policy, folder, report string, progress Progress,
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
			outs[i], err = stage(&files, filepath.Join(folder, policy.Name))
			if err != nil {
				return nil, err
			}
		}
		data, err = files.Create(filepath.Join(folder, "comparison.json"))
		if err != nil {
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

func (s *Setup) replayAll(ctx context.Context, policies []replay.Policy, outs []outputs, progress Progress,
) ([]*Result, error) {
	var lock sync.Mutex
	results, allEnded := make([]*Result, len(policies)), 0
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxParallel))
	for i, policy := range policies {
		group.Go(func() (err error) {
			counted := 0
			count := func(ended, total int) {
				lock.Lock()
				defer lock.Unlock()
				allEnded, counted = allEnded+ended-counted, ended
				progress(allEnded, total*len(policies))
			}
			results[i], err = s.replay(ctx, policy, outs[i], count)
			if err != nil {
				return fmt.Errorf("%s: %w", policy.Name, err)
			}
			if results[i].Service == nil { // a service counts its steps
				count(results[i].Jobs, results[i].Jobs)
			}
			return nil
		})
	}
	return results, group.Wait()
}
