package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/backup"
	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/internal/loop"
	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
)

// BackupInfo describes a backup that has been checked.
type BackupInfo struct {
	// Index and Time are those of the last change that it holds.
	Index uint64    `json:"index"`
	Time  time.Time `json:"time"`
	Hosts int       `json:"hosts"`
	// Jobs counts those that had not ended.
	Jobs int `json:"unfinished_jobs"`
}

// CheckBackup reads a whole backup, and fails if it is damaged or of a later version. It needs no key.
func CheckBackup(from io.Reader) (BackupInfo, error) {
	summary, err := backup.Check(from)
	return BackupInfo(summary), err
}

// openedBackup is a backup file that has been checked and whose state has been loaded. It must be closed.
type openedBackup struct {
	*os.File
	key   *seal.Key
	state *state.State
	index uint64
}

func openBackup(path string, config *Config) (*openedBackup, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the backup: %w", err)
	}
	b := &openedBackup{File: file}
	if err := b.load(config); err != nil {
		return nil, errors.Join(fmt.Errorf("read the backup %s: %w", path, err), file.Close())
	}
	return b, nil
}

func (b *openedBackup) load(config *Config) (err error) {
	if _, err := backup.Check(b); err != nil {
		return err
	}
	b.key, err = seal.ReadKey(config.KeyFile)
	if err != nil {
		return err
	}
	content, err := b.archive()
	if err != nil {
		return fmt.Errorf("open it with %s: %w", config.KeyFile, err)
	}
	b.state, b.index, err = archive.Read(content, nil)
	if err != nil {
		return err
	}
	_, err = readKey(config, b.state.Cluster.Charter) // a backup that is not sealed opens with any key
	return err
}

// archive returns the content from its start.
func (b *openedBackup) archive() (io.Reader, error) {
	if _, err := b.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return backup.Open(b, b.key)
}

// Restore fills an unused data folder from a backup. Run then starts it as a cluster of one, with the old CA, hosts and
// users. Agents prefer it to the old cluster, and it takes none of the old controllers as a peer.
func Restore(backupFile string, given Config) (BackupInfo, error) {
	config, err := given.complete()
	if err != nil {
		return BackupInfo{}, err
	}
	b, err := openBackup(backupFile, &config)
	if err != nil {
		return BackupInfo{}, err
	}
	defer b.Close()
	f, err := lockAsOwner(&config)
	if err != nil {
		return BackupInfo{}, err
	}
	defer f.close()
	if f.identity != nil {
		return BackupInfo{}, fmt.Errorf("%s holds a controller already; move that folder aside, keeping the seal key",
			config.DataDir)
	}
	f.identity, err = newIdentity(&config, b.state.Cluster.Charter, b.key)
	if err != nil {
		return BackupInfo{}, err
	}
	f.identity.Charter.Generation, f.identity.Bootstrapping = rand.Text(), true
	if err := f.seed(b); err != nil {
		return BackupInfo{}, errors.Join(fmt.Errorf("restore %s: %w", backupFile, err), os.RemoveAll(f.path(raftFolder)))
	}
	return BackupInfo(backup.Summarize(b.state, b.index)), nil
}

// lockAsOwner keeps root from leaving files in a service's folder that the service could not read.
func lockAsOwner(config *Config) (*folder, error) {
	var found syscall.Stat_t
	if syscall.Stat(config.DataDir, &found) == nil && int(found.Uid) != os.Geteuid() {
		return nil, fmt.Errorf(`%s belongs to another account; run this as its owner, as with "sudo -u '#%d'"`,
			config.DataDir, found.Uid)
	}
	return lockFolder(config)
}

func (f *folder) seed(b *openedBackup) error {
	content, err := b.archive()
	if err != nil {
		return err
	}
	if err := raftstore.Seed(f.raftOptions(), b.index, content); err != nil {
		return err
	}
	return f.save()
}

// Recover makes a stopped controller a cluster of one, for when a majority is lost for good. It keeps all that this
// controller has logged. The other controllers can come back only by joining with empty data folders.
//
// Unless the cluster was so small that no majority could do without this controller, its log may end at any time in the
// past. The recovery is then treated as a restore from a backup of that time.
func Recover(given Config) error {
	config, err := given.complete()
	if err != nil {
		return err
	}
	f, err := lockAsOwner(&config)
	if err != nil {
		return err
	}
	defer f.close()
	if f.identity == nil {
		return fmt.Errorf(`%s holds no controller; "hepor restore" starts one from a backup`, config.DataDir)
	}
	if _, err := readKey(&config, f.identity.Charter); err != nil {
		return err
	}
	if err := f.checkLog(); err != nil {
		return err
	}
	if err := f.forceSingleMember(); err != nil {
		return fmt.Errorf("recover %s: %w", config.DataDir, err)
	}
	return nil
}

func (f *folder) forceSingleMember() error {
	store, err := history.Open(f.path(historyFile))
	if err != nil {
		return err
	}
	// The generation changes first: if this is cut short, no old peer can meet a controller that votes alone.
	id, before := f.identity, *f.identity
	id.Charter.Generation, id.Seeds, id.Bootstrapping, id.Complete = rand.Text(), nil, true, false
	err = f.save()
	if err == nil {
		fsm := loop.Start(store, func(*state.State, *state.Result) {}, func(error) {})
		err = raftstore.ForceSingleMember(f.raftOptions(), fsm)
		if err == nil {
			err = fsm.Peek(context.Background(), func(s *state.State) {
				id.Complete = s.Cluster.Generation == before.Charter.Generation && len(s.Cluster.Members) <= 2 &&
					s.Cluster.Member(id.Name) != nil
			})
		}
		fsm.Close()
	}
	err = errors.Join(err, store.Close())
	if err != nil || !id.Complete {
		return err
	}
	id.Bootstrapping = before.Bootstrapping
	return f.save()
}
