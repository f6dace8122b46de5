// Package staged writes a set of files that appear only once all of them are complete.
//
// Until then each has a hidden name beside its place, so that a failure leaves earlier files as they were.
package staged

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

// Files is a set of files being written. The zero value is empty. Defer Discard.
type Files struct {
	pending []*renameio.PendingFile
	paths   []string
	// folders were made for the files, outermost first.
	folders []string
}

// Create adds a file, and makes its folder if need be.
func (f *Files) Create(path string) (io.Writer, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("write %s: it exists and is not a plain file; choose another place", path)
	}
	if slices.Contains(f.paths, filepath.Clean(path)) {
		return nil, fmt.Errorf("write %s: two results would get this name; choose another for one", path)
	}
	folder := filepath.Dir(path)
	if err := f.makeFolder(folder); err != nil {
		return nil, fmt.Errorf("write %s: %w", path, err)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder), renameio.WithPermissions(0o666),
		renameio.WithExistingPermissions())
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", path, err)
	}
	f.pending, f.paths = append(f.pending, file), append(f.paths, filepath.Clean(path))
	return file, nil
}

func (f *Files) makeFolder(folder string) error {
	var missing []string
	for at := folder; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(at); errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, at)
		}
	}
	slices.Reverse(missing)
	f.folders = append(f.folders, missing...)
	return os.MkdirAll(folder, 0o777)
}

// Commit puts the files in their places. All are on the disk before the first is renamed, so a full disk replaces none.
func (f *Files) Commit() error {
	for _, step := range []func(*renameio.PendingFile) error{
		(*renameio.PendingFile).Sync, (*renameio.PendingFile).CloseAtomicallyReplace,
	} {
		for i, file := range f.pending {
			if err := step(file); err != nil {
				return fmt.Errorf("write %s: %w", f.paths[i], err)
			}
		}
	}
	*f = Files{}
	return nil
}

// Discard removes what has not been committed, and the folders that were made for it.
func (f *Files) Discard() {
	for _, file := range f.pending {
		_ = file.Cleanup()
	}
	for _, folder := range slices.Backward(f.folders) {
		_ = os.Remove(folder) // fails, as it should, if anything else has been put there
	}
	*f = Files{}
}
