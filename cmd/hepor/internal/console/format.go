package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/protocol"
)

// Blank is the cell for a missing value.
const Blank = "-"

// OrBlank formats a value, or returns Blank for the zero value.
func OrBlank[T comparable](value T) string {
	if value == *new(T) {
		return Blank
	}
	return fmt.Sprint(value)
}

// Time formats a time in the local zone, or returns Blank for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return Blank
	}
	return t.Local().Format(time.DateTime)
}

// Duration formats a duration, rounded for people.
func Duration(d time.Duration) string { return protocol.Duration(d).About() }

// Join separates items with commas, or returns Blank for none.
func Join[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return cmp.Or(strings.Join(texts, ", "), Blank)
}

// Abridge lists a few items and counts the rest.
func Abridge[T any](items []T) string {
	const shown = 3
	if len(items) <= shown+1 {
		return Join(items)
	}
	return fmt.Sprintf("%s and %d more", Join(items[:shown]), len(items)-shown)
}

// LineCount formats the number of lines in a text, such as "3 lines".
func LineCount(text string) string {
	return english.Plural(strings.Count(strings.TrimSpace(text), "\n")+1, "line", "")
}

// YesNo formats a flag as yes or no.
func YesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// ShellQuote joins a command's arguments, quoting those that a shell would split or expand.
func ShellQuote(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = word
		if word == "" || strings.ContainsAny(word, " \t\n'\"\\$`;&|<>()*?#~") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Range formats two bounds as 1-4, or as one number if they are equal.
func Range(low, high int) string {
	if low == high {
		return strconv.Itoa(low)
	}
	return fmt.Sprintf("%d-%d", low, high)
}

// ShowEnergy writes the rows for the energy of a host or a cluster. With advising it adds what advise mode would have
// saved.
func ShowEnergy(out *Table, energy *protocol.EnergyUse, advising bool) {
	out.Row("used:", fmt.Sprintf("%v (tasks %v, idle %v, off %v, switching %v), of which %v estimated",
		energy.Total, energy.Tasks, energy.Idle, energy.Off, energy.Switching, energy.Estimated))
	out.Row("saved:", fmt.Sprintf("%v, estimated against never sleeping", energy.Saved))
	if advising {
		out.Row("would have saved:", fmt.Sprintf("%v more if all hosts could sleep, estimated", energy.Advised))
	}
}
