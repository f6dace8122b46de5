package controller

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/internal/raftlog"
	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// folderVersion is the layout of the data folder.
const folderVersion = 1

// The contents of the data folder.
const (
	identityFile = "controller.json"
	lockFile     = "lock"
	raftFolder   = "raft"
	historyFile  = "history.db"
	outputFolder = "output"
)

// identity is what a controller needs before it has any state. A folder is in use once it has this file.
type identity struct {
	Version int           `json:"version"`
	Name    string        `json:"name"`
	Charter state.Charter `json:"charter"`
	// Key is the controller's private key. It is sealed like the CA's.
	Key []byte `json:"sealed_key"`
	// Seeds are the other members' API addresses as last known. After a start the log is not applied until a leader is
	// heard, so the state cannot yet say whom to ask.
	Seeds []string `json:"seeds,omitempty"`
	// Bootstrapping is set by an init, a restore or a recovery, until the administrator's client file has been written.
	Bootstrapping bool `json:"founding,omitempty"`
	// Complete is set by a recovery that can have lost nothing. See state.Restore.
	Complete bool `json:"complete,omitempty"`
	// HasLog is set once there is a log. From then on a missing one is damage.
	HasLog bool  `json:"begun,omitempty"`
	Ports  ports `json:"ports"`
}

// folder is a locked data folder.
type folder struct {
	config *Config
	lock   *flock.Flock
	// identity is nil while the folder is new.
	identity *identity
	// updating serialises a running controller's changes to identity.
	updating sync.Mutex
}

func lockFolder(config *Config) (*folder, error) {
	f := &folder{config: config}
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	f.lock = flock.New(f.path(lockFile))
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("a running controller is using %s; stop it, or choose another data folder", config.DataDir)
	}
	if err := f.load(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) close() error { return f.lock.Close() }

func (f *folder) path(name string) string { return filepath.Join(f.config.DataDir, name) }

func (f *folder) load() error {
	text, err := os.ReadFile(f.path(identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(f.path(raftFolder)); err == nil {
			return fmt.Errorf("%s holds a log but no %s; use an empty data folder", f.config.DataDir, identityFile)
		}
		return nil
	}
	f.identity = new(identity)
	if err == nil {
		err = json.Unmarshal(text, f.identity)
	}
	switch id := f.identity; {
	case id.Version > folderVersion:
		return protocol.UnknownVersion.Errorf("the data folder %s has version %d, and this Hepor reads up to %d; "+
			"upgrade Hepor", f.config.DataDir, id.Version, folderVersion)
	case errors.Is(err, fs.ErrPermission):
		return err
	case err != nil:
		return fmt.Errorf("read %s: %w; %s", f.path(identityFile), err, afterDamage)
	case cmp.Or(f.config.Name, id.Name) != id.Name:
		return fmt.Errorf("%s belongs to the controller %s, not %s; a controller keeps its name",
			f.config.DataDir, id.Name, f.config.Name)
	}
	return nil
}

func (f *folder) save() error { return writeJSON(f.path(identityFile), f.identity) }

func (f *folder) update(change func(*identity)) error {
	f.updating.Lock()
	defer f.updating.Unlock()
	change(f.identity)
	return f.save()
}

func writeJSON[T any](path string, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		err = renameio.WriteFile(path, append(text, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

// newIdentity returns the identity of a new controller, with a new private key.
func newIdentity(config *Config, charter state.Charter, key *seal.Key) (*identity, error) {
	name := config.Name
	if name == "" {
		host, _ := os.Hostname() // an empty name is refused below
		name, _, _ = strings.Cut(strings.ToLower(host), ".")
		if protocol.HostName(name).Validate() != nil {
			return nil, fmt.Errorf("the host name %q cannot name a controller; give one with --name", host)
		}
	}
	private, err := pki.NewKey()
	return &identity{Version: folderVersion, Name: name, Charter: charter, Key: key.Seal(seal.ControllerKey, private)}, err
}

// readKey returns the seal key if it opens the cluster's CA.
func readKey(config *Config, charter state.Charter) (*seal.Key, error) {
	key, err := seal.ReadKey(config.KeyFile)
	if err != nil {
		return nil, err
	}
	if _, err := pki.Open(charter, key); err != nil {
		return nil, fmt.Errorf("open the CA with %s: %w", config.KeyFile, err)
	}
	return key, nil
}

const afterDamage = `if other controllers are running, run "hepor controller remove" for this one and join it again ` +
	`with an empty data folder; otherwise restore a backup`

// checkLog fails unless the snapshot and the log are whole.
func (f *folder) checkLog() error {
	err := raftstore.Check(f.raftOptions(), f.identity.HasLog)
	if errors.Is(err, archive.ErrDamaged) || errors.Is(err, raftlog.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; %s", err, afterDamage)
	}
	return err
}

func (f *folder) raftOptions() raftstore.Options {
	return raftstore.Options{
		Dir: f.path(raftFolder), Name: f.identity.Name, Log: f.config.Log,
		ElectionTimeout: f.config.ElectionTimeout.Std(), SnapshotEvery: f.config.SnapshotEvery,
	}
}
