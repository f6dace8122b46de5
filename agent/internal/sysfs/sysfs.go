// Package sysfs reads the kernel's one-value files, most of which any given machine lacks.
package sysfs

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Text returns the value in the file at the joined path, or "" if it cannot be read.
func Text(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.Trim(string(text), " \t\n\x00")
}

// Number returns the whole number in the file at the joined path.
func Number(path ...string) (value int64, ok bool) {
	value, err := strconv.ParseInt(Text(path...), 10, 64)
	return value, err == nil
}

// Find returns the paths below root that match a constant pattern, sorted.
func Find(root, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(root, pattern))
	return paths
}
