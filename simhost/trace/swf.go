package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	_ "time/tzdata" // a log's zone must be known on a machine without a zone database

	"github.com/heporcloud/hepor/protocol"
)

// The fields of the Standard Workload Format that Hepor uses, from 0, and how many a line has.
const (
	swfID         = 0
	swfSubmit     = 1
	swfWait       = 2
	swfRuntime    = 3
	swfGiven      = 4
	swfUsedKB     = 6
	swfAsked      = 7
	swfRequested  = 8
	swfAskedKB    = 9
	swfUser       = 11
	swfExecutable = 13
	swfQueue      = 14
	swfFields     = 18
)

var swfNumbers = []struct {
	field int
	name  string
}{
	{swfSubmit, "submit time"}, {swfWait, "wait"}, {swfRuntime, "runtime"},
	{swfGiven, "processors given"}, {swfAsked, "processors asked"}, {swfRequested, "time asked"},
}

const (
	maxLine = 1 << 20
	// earliestUnix is in 1989. No log that counts from its own start begins so late.
	earliestUnix = 600_000_000 * time.Second
)

// swf reads the Standard Workload Format. A job is a gang of one-core tasks, and memory is ignored.
type swf struct {
	*builder
	header map[string]string
}

func newSWF(b *builder, _ Options) reader { return &swf{builder: b, header: map[string]string{}} }

// isSWF is lenient, so that a log with a broken first line gets that line's error.
func isSWF(head []byte) bool {
	for line := range strings.Lines(string(head)) {
		if strings.HasPrefix(line, "; ") {
			return true
		}
		fields := strings.Fields(line)
		if len(fields) >= 4 && strings.Trim(fields[swfID]+fields[swfSubmit], "0123456789.-") == "" {
			return true
		}
	}
	return false
}

func (s *swf) read(text io.Reader) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, headSize), maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		if err := s.readLine(number, lines.Text()); err != nil {
			if lines.Err() != nil { // the line is broken because reading failed in the middle of it
				break
			}
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than 1 MiB; is this an SWF log?", number)
	}
	return lines.Err()
}

func (s *swf) readLine(number int, line string) error {
	var field [swfFields + 2]string
	count := splitBlanks(line, field[:])
	if count == 0 {
		return nil
	}
	if field[0][0] == ';' {
		s.readComment(line)
		return nil
	}
	if count < swfFields {
		return fmt.Errorf("line %d has %d fields, and an SWF job has %d; complete it, or start it with \";\" "+
			"to make it a comment", number, count, swfFields)
	}
	var value [swfFields]float64
	for _, column := range swfNumbers {
		var err error
		value[column.field], err = parseNumber(field[column.field], maxSeconds)
		if err != nil {
			return fmt.Errorf("line %d, field %d (%s): %w; write -1 for a value that is unknown",
				number, column.field+1, column.name, err)
		}
	}
	processors := value[swfGiven]
	if processors <= 0 {
		processors = value[swfAsked]
	}
	if count > swfFields && field[swfFields][0] == '{' { // MetaCentrum's logs put a job's total and a constant there
		field[swfAskedKB], field[swfUsedKB] = "-1", "-1"
	}
	return s.add(number, Job{
		ID:        field[swfID],
		Submit:    seconds(value[swfSubmit]),
		Wait:      seconds(value[swfWait]),
		Runtime:   seconds(value[swfRuntime]),
		Requested: seconds(value[swfRequested]),
		Tasks:     int(processors),
		Each:      protocol.Resources{CPU: protocol.Core},
		Gang:      true,
		User:      known(field[swfUser]),
		Name:      swfName(field[:count]),

		AskedMemory: kibibytes(field[swfAskedKB]),
		UsedMemory:  kibibytes(field[swfUsedKB]),
	})
}

// kibibytes takes what is no size for unknown, since most uses of a log ignore its memory.
func kibibytes(field string) protocol.Bytes {
	if field == "-1" {
		return 0
	}
	size, _ := parseNumber(field, maxMemory/1024)
	return protocol.Bytes(max(size, 0) * 1024)
}

// splitBlanks fills fields with the first words of line and returns how many it found.
func splitBlanks(line string, fields []string) int {
	count := 0
	for at := 0; at < len(line) && count < len(fields); at++ {
		start := at
		for at < len(line) && line[at] > ' ' {
			at++
		}
		if at > start {
			fields[count] = line[start:at]
			count++
		}
	}
	return count
}

func known(field string) string {
	if field == "-1" {
		return ""
	}
	return field
}

// swfName joins the executable and the queue. MetaCentrum's logs name the queue after an added list of nodes.
func swfName(field []string) string {
	executable, queue := known(field[swfExecutable]), known(field[swfQueue])
	if queue == "" && len(field) > swfFields+1 && field[swfFields][0] == '{' {
		queue = field[swfFields+1]
	}
	if queue == "" {
		return executable
	}
	return executable + "@" + queue
}

func (s *swf) readComment(line string) {
	key, rest, _ := strings.Cut(strings.TrimLeft(line, "; \t"), ":")
	key = strings.ToLower(strings.TrimSpace(key))
	if words := strings.Fields(rest); len(words) > 0 && (key == "unixstarttime" || strings.HasPrefix(key, "timezone")) {
		s.header[key] = words[0]
	}
}

func (s *swf) end() error {
	if len(s.jobs) > 0 && s.jobs[0].Submit > earliestUnix {
		s.epoch = time.Unix(0, 0).In(s.zone())
	} else if start, err := parseNumber(s.header["unixstarttime"], maxSeconds); err == nil && start > 0 {
		s.epoch = time.Unix(int64(start), 0).In(s.zone())
	}
	return nil
}

func (s *swf) zone() *time.Location {
	if name := s.header["timezonestring"]; name != "" && name != "Local" {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone
		}
	}
	if offset, err := parseNumber(s.header["timezone"], 24*3600); err == nil && offset != 0 {
		return time.FixedZone("", int(offset))
	}
	return time.UTC
}
