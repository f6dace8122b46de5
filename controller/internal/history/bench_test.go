package history

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// BenchmarkAccounts settles 10,000 hosts, each with a task, every five minutes for an hour, and reads that hour back.
func BenchmarkAccounts(b *testing.B) {
	s, err := Open(filepath.Join(b.TempDir(), "history.db"))
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	const rounds = 12
	began := time.Now()
	for round := range rounds {
		var records state.Records
		for i := range 10_000 {
			host, span := protocol.HostName(fmt.Sprint("node-", i)), core.SumPeriod
			end := state.At(0, start.Add(time.Duration(round+1)*span+time.Minute))
			energy := protocol.Energy{Total: 30_000_000}
			records.Energy = append(records.Energy, state.EnergyEntry{
				At: end, Span: span, Host: host, Use: state.UseTasks, Job: protocol.JobID(i + 1), Owner: "ada", Energy: energy,
			})
			records.Stretches = append(records.Stretches, state.Stretch{At: end, Span: span, Host: host, On: true})
		}
		if err := s.Add(uint64(round+1), records); err != nil || s.Flush() != nil {
			b.Fatal("could not write", err)
		}
	}
	settling, sums := time.Since(began)/rounds, 0
	for b.Loop() {
		hour := core.EnergyQuery{Period: core.Period{From: start, Until: start.Add(time.Hour)}}
		if _, err := s.Energy(hour, func(state.EnergyEntry) { sums++ }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(settling.Seconds(), "s/settlement")
	b.ReportMetric(float64(sums)/b.Elapsed().Seconds(), "sums/s")
}
