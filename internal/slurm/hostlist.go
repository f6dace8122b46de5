package slurm

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const maxHosts = 100_000

// ExpandHosts reads a list such as n[01-03,7],big. A name may hold several ranges.
func ExpandHosts(list string) ([]string, error) {
	var hosts []string
	depth := 0
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool {
		switch r {
		case '[':
			depth++
		case ']':
			depth--
		}
		return depth == 0 && strings.ContainsRune(", \t\r\n", r)
	}) {
		names, err := expandName(item, maxHosts-len(hosts))
		if err != nil {
			return nil, fmt.Errorf("%.60q is not a list of hosts: %w", list, err)
		}
		hosts = append(hosts, names...)
	}
	return hosts, nil
}

// segment is a part of a name: some text, and then one of the numbers.
type segment struct {
	text    string
	numbers []string
}

func expandName(pattern string, room int) ([]string, error) {
	segments, count, err := splitName(pattern, room)
	if err != nil {
		return nil, err
	}
	names := make([]string, count)
	var name []byte
	for i := range names {
		name = name[:0]
		run := count // how many names in a row share the numbers so far
		for _, part := range segments {
			run /= len(part.numbers)
			name = append(append(name, part.text...), part.numbers[i/run%len(part.numbers)]...)
		}
		names[i] = string(name)
	}
	return names, nil
}

// splitName also returns how many names there are, having checked that against the limits.
func splitName(pattern string, room int) (segments []segment, count int, err error) {
	const longest = 255
	count, length := 1, 0
	for pattern != "" {
		text, rest, ranged := strings.Cut(pattern, "[")
		ranges, after, closed := strings.Cut(rest, "]")
		if ranged != closed || strings.Contains(text, "]") {
			return nil, 0, errors.New("its brackets do not match")
		}
		numbers := []string{""}
		if ranged {
			numbers, err = expandRanges(ranges)
			if err != nil {
				return nil, 0, err
			}
		}
		count, length = count*len(numbers), length+len(text)+len(numbers[0])
		if count > room || length > longest {
			return nil, 0, fmt.Errorf("it has over %d names, or one of over %d bytes", maxHosts, longest)
		}
		segments, pattern = append(segments, segment{text, numbers}), after
	}
	return segments, count, nil
}

func expandRanges(ranges string) (numbers []string, err error) {
	const widest = 12
	for part := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, ok := parseNatural(from)
		last, alsoOK := parseNatural(to)
		if !ok || !alsoOK || last < first || len(from) > widest || len(numbers)+last-first >= maxHosts {
			return nil, fmt.Errorf("%.30q is not a rising range of up to %d numbers", part, maxHosts)
		}
		for number := first; number <= last; number++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), number))
		}
	}
	return numbers, nil
}

// parseNatural parses a string of digits below 2^31, so that no sum or product of two overflows.
func parseNatural(digits string) (int, bool) {
	number, err := strconv.ParseUint(digits, 10, 31)
	return int(number), err == nil
}

// CompressHosts is the reverse of ExpandHosts, and keeps the order.
func CompressHosts(hosts []string) string {
	var items []string
	for len(hosts) > 0 {
		prefix, _, _ := splitNumber(hosts[0])
		var ranges []string
		taken := 0
		for taken < len(hosts) {
			stem, first, numbered := splitNumber(hosts[taken])
			if stem != prefix || !numbered {
				break
			}
			from, run := hosts[taken][len(prefix):], 1
			for taken+run < len(hosts) && hosts[taken+run] == fmt.Sprintf("%s%0*d", prefix, len(from), first+run) {
				run++
			}
			taken += run
			if run > 1 {
				from += "-" + hosts[taken-1][len(prefix):]
			}
			ranges = append(ranges, from)
		}
		if taken > 1 {
			items = append(items, prefix+"["+strings.Join(ranges, ",")+"]")
		} else {
			items = append(items, hosts[0])
		}
		hosts = hosts[max(taken, 1):]
	}
	return strings.Join(items, ",")
}

func splitNumber(name string) (prefix string, number int, numbered bool) {
	prefix = strings.TrimRight(name, "0123456789")
	number, numbered = parseNatural(name[len(prefix):])
	return prefix, number, numbered && len(name)-len(prefix) < 10
}

// Repeats writes counts as Slurm does: 2(x3),1.
func Repeats(counts []int) string {
	var parts []string
	for len(counts) > 0 {
		run, part := 1, strconv.Itoa(counts[0])
		for run < len(counts) && counts[run] == counts[0] {
			run++
		}
		if run > 1 {
			part += fmt.Sprintf("(x%d)", run)
		}
		parts, counts = append(parts, part), counts[run:]
	}
	return strings.Join(parts, ",")
}
