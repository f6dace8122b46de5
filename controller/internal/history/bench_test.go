package history

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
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

// BenchmarkMakingAnew compares a start, which copies 500,000 jobs out of the snapshot, with only checking that.
func BenchmarkMakingAnew(b *testing.B) {
	must := func(errs ...error) {
		if err := errors.Join(errs...); err != nil {
			b.Fatal(err)
		}
	}
	const jobs = 500_000
	path := filepath.Join(b.TempDir(), "history.db")
	s, err := Open(path)
	must(err)
	for id := range protocol.JobID(jobs) {
		job := &state.Job{ID: id + 1, Submission: state.Submission{SealedEnv: make([]byte, 600)}}
		must(s.Add(uint64(job.ID), state.Records{Jobs: []*state.Job{job}}))
		if id%10_000 == 0 {
			must(s.Flush())
		}
	}
	image := archive.Image{Index: jobs}
	image.History, err = s.Image(state.LatestFormat)
	must(err)
	image.State, err = state.New().Snapshot()
	snapshot, err2 := os.Create(path + ".snapshot")
	must(err, err2)
	defer snapshot.Close()
	size := image.History.Size()
	must(image.Write(snapshot), image.Close(), s.Close())
	var checking, making time.Duration
	testenv.OwnThread(b)
	for b.Loop() {
		began := testenv.ThreadCPU()
		_, _, err = archive.Read(io.NewSectionReader(snapshot, 0, 2*size), nil)
		checking = testenv.ThreadCPU() - began
		s, err2 = Open(path)
		must(err, err2)
		_, _, err = s.Load(io.NewSectionReader(snapshot, 0, 2*size))
		making = testenv.ThreadCPU() - began - checking
		must(err, s.Close())
	}
	b.ReportMetric(float64(size)/float64(protocol.MiB), "MiB")
	b.ReportMetric(checking.Seconds(), "CPU-s/check")
	b.ReportMetric(making.Seconds(), "CPU-s/copy")
}
