// Package testenv gives tests what lies outside the checkout. What is missing skips a test with a message, and fails
// it under CI=true, so that CI never passes by skipping. Only tests may import it.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Missing skips the test for the lack of something, or fails it under CI=true.
func Missing(tb testing.TB, format string, args ...any) {
	tb.Helper()
	message := "needs " + fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		tb.Fatal(message)
	}
	tb.Skip(message)
}

// startedIn is the package's folder, where go test starts a test. The source's own path is lost under -trimpath.
var startedIn, _ = os.Getwd()

// Checkout returns the root of the source tree.
func Checkout() string {
	dir := startedIn
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Shared returns the path of a file in the folder of reference data beside the checkout.
func Shared(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(Checkout(), "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "../shared/%s", name)
	}
	return path
}

// Program returns the path of an installed program.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, "the program %s", name)
	}
	return path
}

// Root requires the test to run as root.
func Root(tb testing.TB) {
	tb.Helper()
	if os.Geteuid() != 0 {
		Missing(tb, "root")
	}
}

// timeout is generous because it bounds only a failure: a passing test never waits it out.
const timeout = 90 * time.Second

// Eventually waits until holds returns true, and fails the test if it never does.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	deadline := time.Now().Add(timeout)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited %v in vain until %s", timeout, what)
		}
		time.Sleep(pause)
	}
}
