package slurm

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// Rank is one program of a step. Host counts among the job's hosts.
type Rank struct{ Step, Number, Host int }

// Script is the Rank of the job's batch script.
var Script = Rank{Step: -1}

// OutputPattern returns the pattern of the job's output file, or Slurm's default.
func OutputPattern(spec *protocol.SlurmJob, array bool) string {
	if array {
		return cmp.Or(spec.Output, "slurm-%A_%a.out")
	}
	return cmp.Or(spec.Output, "slurm-%j.out")
}

// Files returns the names of the script's stdout and stderr.
func (j *Job) Files(spec *protocol.SlurmJob) (output, errors string) {
	pattern := OutputPattern(spec, j.ArrayID != 0)
	return j.FileName(pattern, Script), j.FileName(cmp.Or(spec.Error, pattern), Script)
}

// FileName expands a pattern such as %x-%4j.out. As in Slurm, a pattern with a backslash is not expanded, and loses the
// backslash.
func (j *Job) FileName(pattern string, rank Rank) string {
	const widest = 10
	if strings.Contains(pattern, `\`) {
		return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(pattern)
	} else if strings.EqualFold(pattern, "none") {
		return "/dev/null"
	}
	var name strings.Builder
	for {
		text, rest, found := strings.Cut(pattern, "%")
		name.WriteString(text)
		if !found {
			return name.String()
		}
		pattern = strings.TrimLeft(rest, "0123456789")
		digits := rest[:len(rest)-len(pattern)]
		width, _ := parseNatural(digits)
		if value, known := j.symbol(pattern, min(width, widest), rank); known {
			name.WriteString(value)
			pattern = pattern[1:]
		} else {
			name.WriteString(cmp.Or(digits, "%"))
		}
	}
}

// symbol returns what the first letter of text stands for.
func (j *Job) symbol(text string, width int, rank Rank) (string, bool) {
	// noIndex is what Slurm writes for %a outside an array.
	const noIndex = 1<<32 - 2
	padded := func(number int) string { return fmt.Sprintf("%0*d", width, number) }
	switch letter := text[:min(len(text), 1)]; {
	case letter == "%":
		return letter, true
	case letter == "A":
		return padded(int(cmp.Or(j.ArrayID, j.ID))), true
	case letter == "a" && j.ArrayID == 0:
		return padded(noIndex), true
	case letter == "a":
		return padded(j.Index), true
	case letter == "J" && rank != Script:
		return padded(int(j.ID)) + "." + strconv.Itoa(rank.Step), true
	case letter == "j" || letter == "J":
		return padded(int(j.ID)), true
	case letter == "N":
		return j.Hosts[rank.Host].Name, true
	case letter == "n":
		return padded(rank.Host), true
	case letter == "s" && rank == Script:
		return "batch", true
	case letter == "s":
		return padded(rank.Step), true
	case letter == "t":
		return padded(rank.Number), true
	case letter == "u":
		return j.User, true
	case letter == "x":
		return j.Name, true
	}
	return "", false
}
