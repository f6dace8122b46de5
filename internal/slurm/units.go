package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const day = 24 * time.Hour

// parseLimit reads a time limit. Like Slurm it rounds up to a minute.
func parseLimit(text string) (protocol.Duration, error) {
	if slices.Contains([]string{"infinite", "unlimited", "-1"}, strings.ToLower(text)) {
		return 0, nil
	}
	bad := errors.New("write minutes, M:S, H:M:S, D-H, D-H:M or D-H:M:S, of up to 50 years")
	days, clock, hasDays := strings.Cut(text, "-")
	parts, units := strings.Split(text, ":"), []int{60, 1}
	if hasDays {
		parts, units = append([]string{days}, strings.Split(clock, ":")...), []int{86400, 3600, 60, 1}
	} else if len(parts) == 3 {
		units = []int{3600, 60, 1}
	}
	seconds := 0
	for i, part := range parts {
		number, ok := parseNatural(part)
		if !ok || i >= len(units) {
			return 0, bad
		}
		seconds += number * units[i]
	}
	if seconds > int(protocol.MaxDuration.Std()/time.Second) {
		return 0, bad
	}
	return protocol.Duration(time.Duration((seconds+59)/60) * time.Minute), nil
}

// Clock writes a duration as squeue does.
func Clock(d time.Duration) string {
	seconds := int(max(d, 0) / time.Second)
	switch {
	case d >= day:
		return fmt.Sprintf("%d-%02d:%02d:%02d", seconds/86400, seconds/3600%24, seconds/60%60, seconds%60)
	case d >= time.Hour:
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}

// parseMemory reads a size, in which every unit is a power of 1024 and the default is M. It rounds up to that.
func parseMemory(text string) (protocol.Bytes, error) {
	digits := strings.TrimRight(text, "KMGTBIkmgtbi")
	number, ok := parseNatural(digits)
	unit := protocol.Bytes(0)
	for i, letter := range []string{"K", "M", "G", "T"} {
		if slices.Contains([]string{letter, letter + "B", letter + "IB"}, strings.ToUpper(text[len(digits):])) {
			unit = protocol.KiB << (10 * i)
		}
	}
	if digits == text {
		unit = protocol.MiB
	}
	if !ok || unit == 0 || protocol.Bytes(number) > 64*protocol.TiB/unit {
		return 0, errors.New("write a whole number of megabytes, or one with K, M, G or T, up to 64T")
	}
	return (protocol.Bytes(number)*unit + protocol.MiB - 1) / protocol.MiB * protocol.MiB, nil
}

// parseCount reads a number from 1 on, in which k stands for 1024.
func parseCount(text string) (int, error) {
	digits, thousands := strings.CutSuffix(strings.ToLower(text), "k")
	number, ok := parseNatural(digits)
	if thousands {
		number *= 1024
	}
	if !ok || number < 1 || number > protocol.MaxTasks {
		return 0, fmt.Errorf("write a whole number from 1 to %d", protocol.MaxTasks)
	}
	return number, nil
}
