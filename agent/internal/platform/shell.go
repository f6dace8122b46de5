package platform

import (
	"maps"
	"slices"
	"strings"
)

// DefaultPath is a task's PATH unless its job or image has one.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// The exit codes by which a shell, and so every platform, reports a failure to start.
const (
	CannotRun = 126
	NotFound  = 127
)

// Environ returns variables as NAME=value, in the order of their names.
func Environ(env map[string]string) []string {
	settings := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		settings = append(settings, name+"="+env[name])
	}
	return settings
}

// Quote returns words as a shell would read them back, apart by spaces.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
