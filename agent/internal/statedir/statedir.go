// Package statedir owns the agent's state folder: its version, its lock, and files that are replaced whole.
package statedir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/protocol"
)

// version covers every file in the folder, and what the agent and its shims say to each other.
const version = "1"

// Dir is a state folder that this process alone may change.
type Dir struct {
	path string
	lock *flock.Flock
	// copied is the file of which Write keeps a copy.
	copied string
}

// Open creates or opens a folder and locks it. It changes nothing in one of an unknown version.
func Open(path string) (*Dir, error) {
	versionFile := filepath.Join(path, "version")
	found, err := os.ReadFile(versionFile)
	if errors.Is(err, fs.ErrNotExist) {
		found, err = []byte(version), create(path, versionFile)
	}
	if err != nil {
		return nil, fmt.Errorf("open the state folder: %w", err)
	}
	if text := strings.TrimSpace(string(found)); text == "" || strings.Trim(text, "0123456789") != "" {
		return nil, fmt.Errorf("read %s: %w; remove that file, unless a later agent has run here", versionFile, ErrDamaged)
	} else if text != version {
		return nil, protocol.UnknownVersion.Errorf(
			"the state folder %s has version %.20q, and this agent knows only version %s; upgrade hepor-agent",
			path, text, version)
	}
	lock := flock.New(filepath.Join(path, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another agent is using the state folder %s; stop it first", path)
	}
	return &Dir{path: path, lock: lock}, nil
}

func create(path, versionFile string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	// A folder that holds other things keeps its mode. Each of the agent's files is private by itself.
	if entries, err := os.ReadDir(path); err == nil && len(entries) == 0 {
		if err := os.Chmod(path, 0o700); err != nil {
			return err
		}
	}
	return renameio.WriteFile(versionFile, []byte(version+"\n"), 0o600)
}

// Close unlocks the folder.
func (d *Dir) Close() { _ = d.lock.Close() }

// Path returns the path of a name in the folder.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// KeepCopy has Write keep a second file with the same content, and returns its name. The copy is never synced, so it
// may be missing or damaged. It may be out of date only after a power cut.
func (d *Dir) KeepCopy(name string) string {
	d.copied = name
	return name + copySuffix
}

const copySuffix = ".copy"

// Read decodes a JSON file. One that does not exist gives the zero value.
func Read[T any](d *Dir, name string) (T, error) {
	var value T
	text, err := os.ReadFile(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	if err == nil && (!intact(text) || json.Unmarshal(stripChecksum(text), &value) != nil) {
		err = ErrDamaged
	}
	if err != nil {
		return *new(T), fmt.Errorf("read %s: %w", d.Path(name), err)
	}
	return value, nil
}

// Write replaces a JSON file, and returns once that would outlast a power cut.
func Write[T any](d *Dir, name string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	text = addChecksum(text)
	pending, err := renameio.NewPendingFile(d.Path(name), renameio.WithPermissions(0o600), renameio.WithTempDir(d.path))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }() // it has nothing to do after a success
	// Remove the old copy only now: the space that it frees would hide a full disk, on which no task can start.
	if _, err := pending.Write(text); err != nil {
		return err
	}
	if err := os.Remove(d.Path(name + copySuffix)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	if name == d.copied {
		_ = os.WriteFile(d.Path(name+copySuffix), text, 0o600) // the checksum shows a partial one
	}
	dir, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
