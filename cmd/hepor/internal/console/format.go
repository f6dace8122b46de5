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

// Blank stands in a table for a value that there is not.
const Blank = "-"

func OrBlank[T comparable](value T) string {
	if value == *new(T) {
		return Blank
	}
	return fmt.Sprint(value)
}

func Time(t time.Time) string {
	if t.IsZero() {
		return Blank
	}
	return t.Local().Format(time.DateTime)
}

func Duration(d time.Duration) string { return protocol.Duration(d).About() }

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

func LineCount(text string) string {
	return english.Plural(strings.Count(strings.TrimSpace(text), "\n")+1, "line", "")
}

func YesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// ShellQuote writes a command so that its arguments can be told apart.
func ShellQuote(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		if words[i] = word; word == "" || strings.ContainsAny(word, " \t\n'\"\\$`;&|<>()*?#~") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func Range(least, most int) string {
	if least == most {
		return strconv.Itoa(least)
	}
	return fmt.Sprintf("%d-%d", least, most)
}

func ShowEnergy(out *Table, energy *protocol.EnergyUse, advising bool) {
	out.Row("used:", fmt.Sprintf("%v (tasks %v, idle %v, off %v, switching %v), of which %v estimated",
		energy.Total, energy.Tasks, energy.Idle, energy.Off, energy.Switching, energy.Estimated))
	out.Row("saved:", fmt.Sprintf("%v, estimated against never sleeping", energy.Saved))
	if advising {
		out.Row("would have saved:", fmt.Sprintf("%v more if all hosts could sleep, estimated", energy.Advised))
	}
}
