package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// quiet keeps a process's log out of a benchmark's figures, and shows its end only after a failure.
type quiet struct {
	testing.TB
	log *os.File
}

func quietly(tb testing.TB) quiet {
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	must(tb, err)
	tb.Cleanup(func() {
		defer log.Close()
		if text, _ := os.ReadFile(log.Name()); tb.Failed() && len(text) > 0 {
			tb.Logf("%s", text[max(0, len(text)-3000):])
		}
	})
	return quiet{tb, log}
}

func (q quiet) Output() io.Writer { return q.log }

func readJSON[T any](tb testing.TB, path string) (value T) {
	text, err := os.ReadFile(path)
	must(tb, err)
	must(tb, json.Unmarshal(text, &value))
	return value
}

// procFields returns the fields of a file in a process's folder in /proc that follow some text.
func (d *daemon) procFields(file, after string) []string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", d.command.Process.Pid, file))
	must(d, err)
	_, rest, _ := strings.Cut(string(text), after)
	return strings.Fields(rest)
}

func number(tb testing.TB, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	must(tb, err)
	return value
}

// cpuSeconds is the time that the process has spent on a processor, in the kernel too.
func (d *daemon) cpuSeconds() float64 {
	const user, system, ticksASecond = 11, 12, 100
	stat := d.procFields("stat", ") ")
	return (number(d, stat[user]) + number(d, stat[system])) / ticksASecond
}

// mebibytes reads a figure such as VmRSS.
func (d *daemon) mebibytes(field string) float64 {
	return number(d, d.procFields("status", field+":")[0]) / 1024
}

func folderMebibytes(dir string) (sum float64) {
	_ = filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil { // a snapshot may be replaced meanwhile
			sum += float64(file.Size()) / (1 << 20)
		}
		return nil
	})
	return sum
}

func percentileMillis(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return times[(len(times)-1)*percent/100].Seconds() * 1000
}
