package protocol

import (
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/internal/lazy"
)

const maxArrayIndex = 1_000_000_000

// Array gives the tasks of a job their indexes. It is written as in Slurm: 0-15, 1,3,8-20:4, and with %4 at the end to
// run at most four at once. The zero value numbers tasks from 0 and has no limit.
type Array struct {
	// indexes are in ascending order.
	indexes []int
	limit   int
}

// IsZero reports whether a was left out.
func (a Array) IsZero() bool { return len(a.indexes) == 0 }

// Len returns the number of indexes.
func (a Array) Len() int { return len(a.indexes) }

// Limit returns how many tasks may run at once, or 0 for all.
func (a Array) Limit() int { return a.limit }

// Index returns the index of a task, counting tasks from 0.
func (a Array) Index(task int) int {
	if a.IsZero() {
		return task
	}
	return a.indexes[task]
}

// Task returns the task of the job that has an index, if there is one.
func (s *JobSpec) Task(index int) (task int, found bool) {
	if s.Array.IsZero() {
		return index, index >= 0 && index < s.Tasks
	}
	return slices.BinarySearch(s.Array.indexes, index)
}

// String writes a in the shortest form that ranges allow.
func (a Array) String() string {
	var parts []string
	for rest := a.indexes; len(rest) > 0; {
		run, part := 1, strconv.Itoa(rest[0])
		for run < len(rest) && rest[run]-rest[run-1] == rest[1]-rest[0] {
			run++
		}
		switch {
		case run > 1 && rest[1]-rest[0] == 1:
			part += "-" + strconv.Itoa(rest[run-1])
		case run > 2:
			part += "-" + strconv.Itoa(rest[run-1]) + ":" + strconv.Itoa(rest[1]-rest[0])
		default:
			run = 1
		}
		parts, rest = append(parts, part), rest[run:]
	}
	if a.limit > 0 {
		return strings.Join(parts, ",") + "%" + strconv.Itoa(a.limit)
	}
	return strings.Join(parts, ",")
}

// MarshalText writes what String does.
func (a Array) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

var indexRange = lazy.Regexp(`^(\d{1,10})(?:-(\d{1,10})(?::(\d{1,10}))?)?$`)

// UnmarshalText reads ranges and a limit. An index that is given twice counts once.
func (a *Array) UnmarshalText(text []byte) error {
	ranges, limit, limited := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "%")
	bad := Invalid.Errorf("%.60q is not an array; write one such as 0-15, 1,3,8-20:4 or 1-100%%10", text)
	var read Array
	if ranges == "" && !limited {
		*a = read
		return nil
	}
	if limited {
		var err error
		read.limit, err = strconv.Atoi(limit)
		if err != nil || read.limit < 0 {
			return bad
		}
	}
	for part := range strings.SplitSeq(strings.Trim(ranges, "[]"), ",") {
		match := indexRange().FindStringSubmatch(part)
		if match == nil {
			return bad
		}
		first := numberOr(match[1], 0)
		last, step := numberOr(match[2], first), numberOr(match[3], 1)
		switch {
		case last < first || step < 1 || last > maxArrayIndex:
			return bad
		case len(read.indexes)+(last-first)/step >= MaxTasks:
			return TooLarge.Errorf("the array is over the limit of %d tasks", MaxTasks)
		}
		for index := first; index <= last; index += step {
			read.indexes = append(read.indexes, index)
		}
	}
	slices.Sort(read.indexes)
	read.indexes = slices.Compact(read.indexes)
	*a = read
	return nil
}

// numberOr parses the digits of a regular expression's optional group, or returns otherwise if the group is empty.
func numberOr(digits string, otherwise int) int {
	if number, err := strconv.Atoi(digits); err == nil {
		return number
	}
	return otherwise
}

// Only returns the indexes of the tasks below count for which keep returns true. The limit stays the same.
func (a Array) Only(count int, keep func(task int) bool) Array {
	var some Array
	for task := range count {
		if keep(task) {
			some.indexes, some.limit = append(some.indexes, a.Index(task)), a.limit
		}
	}
	return some
}

// Has reports whether a lists an index.
func (a Array) Has(index int) bool {
	_, found := slices.BinarySearch(a.indexes, index)
	return found
}

// SingleIndex returns the array of one index.
func SingleIndex(index int) Array { return Array{indexes: []int{index}} }
