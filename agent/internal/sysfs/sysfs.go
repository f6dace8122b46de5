// Package sysfs reads the kernel's one-value files, most of which any given machine lacks.
package sysfs

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Text returns the value in the file at the joined path, or "" if it cannot be read.
func Text(path ...string) string {
	return strings.Trim(Read(filepath.Join(path...)), " \t\n\x00")
}

// Read returns as much of a file as can be read. It makes half the system calls of os.ReadFile, and far less garbage,
// which is most of what an idle agent costs.
func Read(path string) string {
	file, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(file)
	var text strings.Builder
	for buffer := [2048]byte{}; ; {
		if size, err := syscall.Read(file, buffer[:]); size > 0 {
			text.Write(buffer[:size])
		} else if !errors.Is(err, syscall.EINTR) {
			return text.String()
		}
	}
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
