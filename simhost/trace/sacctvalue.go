package trace

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// noValue reports whether text is one of Slurm's ways to write nothing.
func noValue(text string) bool {
	if text != "" && text[0] <= '9' {
		return false
	}
	switch strings.ToLower(text) {
	case "", "none", "unknown", "n/a", "invalid", "unlimited", "infinite", "partition_limit":
		return true
	}
	return false
}

var (
	slurmClock = lazy.Regexp(`^(?:(?:(\d{1,9})-)?(\d{1,9}):)?(\d{1,2}):(\d\d(?:\.\d+)?)$`)
	slurmSize  = lazy.Regexp(`^(\d{1,15}(?:\.\d+)?)([kmgtp]?)([nc?]?)$`)
)

// slurmSeconds reads [[D-]HH:]MM:SS, or a number of seconds.
func (c *cells) slurmSeconds(column table.Column) float64 {
	text := c.Text(column)
	if noValue(text) {
		return 0
	}
	if !strings.Contains(text, ":") {
		return float64(c.whole(column, math.MaxInt64))
	}
	part := slurmClock().FindStringSubmatch(text)
	if part == nil {
		c.fail(column, "is not a time such as 1-02:30:00")
		return 0
	}
	var total float64
	for i, unit := range []float64{24 * 3600, 3600, 60, 1} {
		count, _ := strconv.ParseFloat(part[i+1], 64) // 0 for a part that is left out
		total += count * unit
	}
	return total
}

func (c *cells) slurmTime(column table.Column) time.Duration { return seconds(c.slurmSeconds(column)) }

// slurmLimit is slurmTime for a time limit, where a bare number counts minutes.
func (c *cells) slurmLimit(column table.Column) time.Duration {
	if strings.Contains(c.Text(column), ":") {
		return c.slurmTime(column)
	}
	return seconds(60 * c.slurmSeconds(column))
}

// slurmCount reads a count, which Slurm may shorten, as in 2K for 2048.
func (c *cells) slurmCount(column table.Column) int {
	text := c.Text(column)
	if noValue(text) {
		return 0
	}
	if strings.HasSuffix(text, "K") {
		return int(min(c.size(column, text, 1), maxTasks+1))
	}
	return int(c.whole(column, maxTasks))
}

// size reads an amount such as 1.5G. Bare is the unit of a number without one.
func (c *cells) size(column table.Column, text string, bare float64) float64 {
	if noValue(text) {
		return 0
	}
	part := slurmSize().FindStringSubmatch(strings.ToLower(text))
	if part == nil {
		c.fail(column, "holds no amount such as 4000M")
		return 0
	}
	count, _ := strconv.ParseFloat(part[1], 64) // the pattern admits only numbers
	if part[2] == "" {
		return count * bare
	}
	return math.Ldexp(count, 10*(1+strings.Index("kmgtp", part[2])))
}

// resource returns one value of a list such as cpu=4,mem=16G,node=1.
func (c *cells) resource(column table.Column, name string) string {
	for pair := range strings.SplitSeq(c.Text(column), ",") {
		if key, value, _ := strings.Cut(pair, "="); strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

func (c *cells) resourceCount(column table.Column) int {
	return int(min(c.size(column, c.resource(column, "cpu"), 1), maxTasks+1))
}

// slurmMemory returns a whole job's memory: what it was given if the log says, else what it asked for.
func (c *cells) slurmMemory(h sacctHeader, cpus int) protocol.Bytes {
	const mebibyte = float64(protocol.MiB)
	for _, column := range []table.Column{h.allocated, h.askedResources} {
		if total := c.size(column, c.resource(column, "mem"), mebibyte); total > 0 {
			return protocol.Bytes(min(total, maxMemory))
		}
	}
	const perCPUFlag = 1 << 31 * mebibyte // some releases print this bit as part of the amount
	text := strings.ToLower(c.Text(h.askedMemory))
	total := c.size(h.askedMemory, text, mebibyte)
	switch {
	case total >= perCPUFlag:
		total = (total - perCPUFlag) * float64(cpus)
	case strings.HasSuffix(text, "c"):
		total *= float64(cpus)
	case strings.HasSuffix(text, "n"):
		total *= float64(max(c.slurmCount(h.nodes), 1))
	}
	return protocol.Bytes(min(total, maxMemory))
}
