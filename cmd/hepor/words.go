package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/protocol"
)

// blank stands in a table for a value that there is not.
const blank = "-"

func orBlank[T comparable](value T) string {
	if value == *new(T) {
		return blank
	}
	return fmt.Sprint(value)
}

func clock(t time.Time) string {
	if t.IsZero() {
		return blank
	}
	return t.Local().Format(time.DateTime)
}

func about(d time.Duration) string { return protocol.Duration(d).About() }

func joined[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return cmp.Or(strings.Join(texts, ", "), blank)
}

// abridged lists a few items and counts the rest.
func abridged[T any](items []T) string {
	const shown = 3
	if len(items) <= shown+1 {
		return joined(items)
	}
	return fmt.Sprintf("%s and %d more", joined(items[:shown]), len(items)-shown)
}

func lineCount(text string) string {
	return english.Plural(strings.Count(strings.TrimSpace(text), "\n")+1, "line", "")
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// shellWords writes a command so that its arguments can be told apart.
func shellWords(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		if words[i] = word; word == "" || strings.ContainsAny(word, " \t\n'\"\\$`;&|<>()*?#~") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// ending says how a job ended.
func ending(job protocol.Job) string {
	switch job.State {
	case protocol.Failed:
		return fmt.Sprintf("job %d failed: %s", job.ID, outcomeWords(job.Outcome, *job.ExitCode, job.Message))
	case protocol.Cancelled:
		if job.Message != "" {
			return fmt.Sprintf("job %d was cancelled: %s", job.ID, job.Message)
		}
		return fmt.Sprintf("job %d was cancelled", job.ID)
	default:
		return fmt.Sprintf("job %d %s", job.ID, job.State)
	}
}

func outcomeWords(outcome protocol.Outcome, code int, message string) string {
	words := strings.ReplaceAll(string(outcome), "-", " ")
	if outcome == protocol.Exited {
		words = fmt.Sprintf("exit code %d", code)
	}
	if message != "" {
		words += " (" + message + ")"
	}
	return words
}
