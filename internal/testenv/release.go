package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// Release1 is the commit of the first release.
const Release1 = "6d0a608"

// Release returns a folder with the hepor and hepor-agent of a commit. They are built once, into the user's cache.
func Release(tb testing.TB, commit string) string {
	tb.Helper()
	Program(tb, "git")
	cache, err := os.UserCacheDir()
	if err != nil {
		Missing(tb, "a cache folder: %v", err)
	}
	dir := filepath.Join(cache, "hepor-releases", commit)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		Missing(tb, "a cache folder: %v", err)
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		tb.Fatal(err)
	}
	defer lock.Close()
	bin := filepath.Join(dir, "bin")
	if _, err := os.Stat(bin); err == nil {
		return bin
	}
	const script = `set -e
git archive -o "$2/source.tar" "$1"
cd "$2" && tar xf source.tar
CGO_ENABLED=0 GOPROXY=off go build -buildvcs=false -ldflags='-s -w' -o unfinished/ ./cmd/hepor ./cmd/hepor-agent
mv unfinished bin`
	build := exec.Command("sh", "-c", script, "sh", commit, dir)
	build.Dir = Checkout()
	if output, err := build.CombinedOutput(); err != nil {
		Missing(tb, "the commit %s, and its Go modules in the cache: %v\n%s", commit, err, output)
	}
	return bin
}
