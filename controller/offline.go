package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/bmc/wol"
	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/backup"
	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/internal/loop"
	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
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
	if b.key, err = seal.ReadKey(config.KeyFile); err != nil {
		return err
	}
	content, err := b.archive()
	if err != nil {
		return fmt.Errorf("open it with %s: %w", config.KeyFile, err)
	}
	if b.state, b.index, err = archive.Read(content, nil); err != nil {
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
// users, that outranks the old cluster and takes none of its controllers as a peer.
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
	if f.identity, err = newIdentity(&config, b.state.Cluster.Charter, b.key); err != nil {
		return BackupInfo{}, err
	}
	f.identity.Charter.Generation, f.identity.Founding = rand.Text(), true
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
	if err := f.secede(); err != nil {
		return fmt.Errorf("recover %s: %w", config.DataDir, err)
	}
	return nil
}

func (f *folder) secede() error {
	past, err := history.Open(f.path(historyFile))
	if err != nil {
		return err
	}
	// The generation changes first: if this is cut short, no old peer can meet a controller that votes alone.
	id, before := f.identity, *f.identity
	id.Charter.Generation, id.Seeds, id.Founding, id.Complete = rand.Text(), nil, true, false
	if err = f.save(); err == nil {
		replica := loop.Start(past, func(*state.State, *state.Result) {}, func(error) {})
		if err = raftstore.Secede(f.raftOptions(), replica); err == nil {
			err = replica.Peek(context.Background(), func(s *state.State) {
				id.Complete = s.Cluster.Generation == before.Charter.Generation && len(s.Cluster.Members) <= 2 &&
					s.Cluster.Member(id.Name) != nil
			})
		}
		replica.Close()
	}
	if err = errors.Join(err, past.Close()); err != nil || !id.Complete {
		return err
	}
	id.Founding = before.Founding
	return f.save()
}

// wakeSpacing keeps the hosts' inrush currents apart.
const wakeSpacing = 500 * time.Millisecond

// WakeOffline switches on every host in a backup, two a second, without any controller: through its BMC or outlet, or
// by Wake-on-LAN if it is on a subnet of this machine. Of the configuration it uses KeyFile, BMCCAFile and
// PowerCommands. It calls tell once for each host that has a driver, never concurrently, and fails if any of them could
// not be asked.
func WakeOffline(ctx context.Context, backupFile string, given Config, tell func(protocol.HostName, error)) error {
	config, err := given.complete()
	if err != nil {
		return err
	}
	b, err := openBackup(backupFile, &config)
	if err != nil {
		return err
	}
	defer b.Close()
	board, err := newSwitchboard(&config, b.key)
	if err != nil {
		return err
	}
	pool := bmc.NewPool(bmc.Options{})
	defer pool.Close()
	var all sync.WaitGroup
	var telling sync.Mutex
	var asked, failed int
	for _, host := range b.state.Hosts {
		control := host.Config.Control
		if control.Driver == protocol.NoDriver || asked > 0 && !pause(ctx, wakeSpacing) {
			continue
		}
		asked++
		all.Go(func() {
			handle, err := board.Open(pool, host.Name, control, host.SealedPassword)
			if control.Driver == protocol.WakeOnLAN {
				err = wakeNeighbour(ctx, cmp.Or(control.MAC, host.Facts.MAC), host.Facts.Subnet)
			} else if err == nil {
				err = handle.On(ctx)
			}
			telling.Lock()
			defer telling.Unlock()
			if tell(host.Name, err); err != nil {
				failed++
			}
		})
	}
	if all.Wait(); ctx.Err() == nil && failed > 0 {
		return fmt.Errorf("%d of %d hosts could not be switched on", failed, asked)
	}
	return ctx.Err()
}

// wakeNeighbour sends a Wake-on-LAN packet if this machine is on the host's subnet, since routers do not pass it on.
func wakeNeighbour(ctx context.Context, address string, subnet netip.Prefix) error {
	mac, err := net.ParseMAC(address)
	if err != nil || !subnet.IsValid() {
		return errors.New("its MAC address or subnet is unknown, since its agent has not reported them")
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		return fmt.Errorf("list this machine's subnets: %w", err)
	}
	if !slices.ContainsFunc(own, func(local net.Addr) bool {
		prefix, err := netip.ParsePrefix(local.String())
		return err == nil && prefix.Masked() == subnet.Masked()
	}) {
		return fmt.Errorf("send a Wake-on-LAN packet for %s from its subnet, %s", mac, subnet.Masked())
	}
	return wol.Send(ctx, mac, wol.Broadcast(subnet))
}
