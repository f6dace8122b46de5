// Package backtest scores predictors on logs, giving them only what a live controller would have known at the time.
//
// It owns the order in which a log is revealed, and the scores. It opens no files and makes no predictions of its own.
package backtest

import (
	"cmp"
	"encoding/csv"
	"io"
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/simhost/trace"
)

// inTimeOrder calls submit for each job in order, and before that end for the jobs that had ended by then.
func inTimeOrder(log *trace.Trace, submit func(i int), end func(i int, at time.Duration)) {
	endOf := func(i int) time.Duration { return log.Jobs[i].Submit + log.Jobs[i].Wait + log.Jobs[i].Runtime }
	byEnd := make([]int, len(log.Jobs))
	for i := range byEnd {
		byEnd[i] = i
	}
	slices.SortFunc(byEnd, func(a, b int) int { return cmp.Or(cmp.Compare(endOf(a), endOf(b)), a-b) })
	for i := range log.Jobs {
		for ; endOf(byEnd[0]) <= log.Jobs[i].Submit; byEnd = byEnd[1:] { // never empty, for this job has yet to end
			end(byEnd[0], endOf(byEnd[0]))
		}
		submit(i)
	}
}

// writeColumn writes a CSV of each job's ID and one value.
func writeColumn(out io.Writer, log *trace.Trace, name string, value func(i int) string) error {
	rows := csv.NewWriter(out)
	if err := rows.Write([]string{"job", name}); err != nil {
		return err
	}
	for i := range log.Jobs {
		if err := rows.Write([]string{table.Inert(log.Jobs[i].ID), value(i)}); err != nil {
			return err
		}
	}
	rows.Flush()
	return rows.Error()
}
