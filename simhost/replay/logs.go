package replay

import (
	"encoding/csv"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// logs writes the rows of runs.csv and power.csv. A csv.Writer keeps its first error, which close returns.
type logs struct {
	runs, changes *csv.Writer
}

func newLogs(runs, changes io.Writer) *logs {
	begin := func(out io.Writer, header ...string) *csv.Writer {
		if out == nil {
			return nil
		}
		writer := csv.NewWriter(out)
		_ = writer.Write(header)
		return writer
	}
	return &logs{
		runs: begin(runs, "job", "host", "cores", "start", "end"), changes: begin(changes, "host", "time", "state"),
	}
}

func seconds(d time.Duration) string {
	return strconv.FormatInt(int64(d/time.Second), 10) + "." + strconv.FormatInt(1000+d.Milliseconds()%1000, 10)[1:]
}

func (l *logs) run(job string, host protocol.HostName, cpu protocol.CPU, start, end time.Duration) {
	if l.runs != nil {
		_ = l.runs.Write([]string{table.Inert(job), string(host), cpu.String(), seconds(start), seconds(end)})
	}
}

func (l *logs) power(host protocol.HostName, at time.Duration, power protocol.Power) {
	if l.changes != nil {
		_ = l.changes.Write([]string{string(host), seconds(at), string(power)})
	}
}

func (l *logs) close() (err error) {
	for _, writer := range []*csv.Writer{l.runs, l.changes} {
		if writer != nil {
			writer.Flush()
			err = errors.Join(err, writer.Error())
		}
	}
	return err
}
