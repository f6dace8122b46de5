package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/internal/lazy"
	"github.com/heporcloud/hepor/internal/table"
)

// sacct escapes nothing, so users' text may hold separators and line breaks. The columns that Slurm fills itself have
// known patterns, which show where such text ends.
var (
	multilineColumns = []string{"submitline", "comment", "admincomment", "systemcomment", "extra"}
	freeColumns      = append([]string{
		"jobname", "constraints", "workdir", "container", "wckey", "stdin", "stdout", "stderr",
	}, multilineColumns...)

	looksLikeDate   = lazy.Regexp(`^(\d.*\d:\d\d.*|\d{9,}|Unknown|None)$`)
	looksLikeClock  = lazy.Regexp(`^([\d-]+:[\d:.]+|INVALID)$`)
	looksLikeNumber = lazy.Regexp(`^\d[\d.]*K?$`)
	looksLikeID     = lazy.Regexp(`^\d+([_.+]\S+)?$`)
	columnPatterns  = map[string]func() *regexp.Regexp{
		"jobid": looksLikeID, "jobidraw": looksLikeID,
		"submit": looksLikeDate, "eligible": looksLikeDate, "start": looksLikeDate, "end": looksLikeDate,
		"elapsed": looksLikeClock, "cputime": looksLikeClock, "suspended": looksLikeClock, "totalcpu": looksLikeClock,
		"elapsedraw": looksLikeNumber, "cputimeraw": looksLikeNumber, "ncpus": looksLikeNumber,
		"alloccpus": looksLikeNumber, "reqcpus": looksLikeNumber, "nnodes": looksLikeNumber,
		"state":     lazy.Regexp(`^[A-Z_]{6,}\+?( by \d+)?$`),
		"timelimit": lazy.Regexp(`^([\d-]+:[\d:]+|UNLIMITED|Partition_Limit|INVALID|)$`),
		"alloctres": lazy.Regexp(`^(\S+=\S+|)$`),
	}
)

// recordShape says for each column whether it holds users' text, or else what it looks like, if that is known.
type recordShape struct {
	free, multiline []bool
	patterns        []func() *regexp.Regexp
}

func shapeOf(header []string) recordShape {
	var shape recordShape
	for _, name := range header {
		key := table.Key(name)
		shape.free = append(shape.free, slices.Contains(freeColumns, key))
		shape.multiline = append(shape.multiline, slices.Contains(multilineColumns, key))
		shape.patterns = append(shape.patterns, columnPatterns[key])
	}
	return shape
}

// eachRecord is eachRow for sacct: it joins the lines of a record, and gives it one cell for each column.
func eachRecord(rows *table.Reader, visit func(*cells)) error {
	shape := shapeOf(rows.Header())
	var record table.Row
	finish := func() error {
		if record.Cells == nil {
			return nil
		}
		c := cells{Row: record}
		c.Cells, c.err = shape.align(record)
		if c.err == nil {
			visit(&c)
		}
		return c.err
	}
	for row, err := range rows.Rows() {
		if err != nil {
			return cmp.Or(finish(), err)
		}
		if shape.continues(record.Cells, row.Cells) {
			record.Cells = append(record.Cells, row.Cells[1:]...) // the first is more of the text in the last
			continue
		}
		if err := finish(); err != nil {
			return err
		}
		record = row
	}
	return finish()
}

// continues reports whether a line is more of a record whose text held a line break.
func (s recordShape) continues(record, line []string) bool {
	const maxCells = 1 << 16
	width := len(s.free)
	return len(line) < width && len(record) < maxCells &&
		slices.Contains(s.multiline[:min(len(record), width)], true) && !s.begins(line)
}

// begins reports whether a short line is the start of a record: two of its cells look right, and none looks wrong.
func (s recordShape) begins(line []string) bool {
	checked := 0
	for _, pattern := range s.patterns[:len(line)] {
		if pattern != nil {
			checked++
		}
	}
	return checked >= 2 && s.fits(line, 0, len(line), 0)
}

// fits reports whether the columns from one up to another look right when their cells lie shift places further on.
func (s recordShape) fits(cells []string, from, to, shift int) bool {
	for column := from; column < to; column++ {
		if pattern := s.patterns[column]; pattern != nil && !pattern().MatchString(cells[column+shift]) {
			return false
		}
	}
	return true
}

// align gives each column of users' text the fewest surplus cells with which the columns after it look right.
func (s recordShape) align(record table.Row) ([]string, error) {
	cells, width := record.Cells, len(s.free)
	surplus := len(cells) - width
	if surplus < 0 {
		return nil, fmt.Errorf("line %d has %d cells for %d columns; complete or remove it, or check the names of "+
			"the columns", record.Line, len(cells), width)
	}
	if surplus == 0 || !slices.Contains(s.free, true) {
		return cells[:width], record.Check()
	}
	aligned, shift := slices.Clone(cells[:width]), 0
	for column := range width {
		if !s.free[column] {
			aligned[column] = cells[column+shift]
			continue
		}
		start, next := column+shift, width
		if after := slices.Index(s.free[column+1:], true); after >= 0 {
			next = column + 1 + after
		} else { // the last text takes all that remains, except the empty cells that --parsable or a spreadsheet adds
			shift = max(shift, usedCells(cells)-width)
		}
		for shift <= surplus && !s.fits(cells, column+1, next, shift) {
			shift++
		}
		if shift > surplus {
			return nil, fmt.Errorf("line %d has %d cells for %d columns, and no name or comment accounts for the "+
				"rest; correct or remove it", record.Line, len(cells), width)
		}
		aligned[column] = strings.Join(cells[start:column+shift+1], "|")
	}
	return aligned, nil
}

func usedCells(cells []string) int {
	count := len(cells)
	for count > 0 && cells[count-1] == "" {
		count--
	}
	return count
}
