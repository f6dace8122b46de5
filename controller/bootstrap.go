package controller

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/internal/seal"
)

// Bootstrap fills an unused data folder with a new cluster, which Run then starts without Config.Init.
func Bootstrap(given Config) error {
	given.Init = true
	config, err := given.complete()
	if err != nil {
		return err
	}
	f, err := lockAsOwner(&config)
	if err != nil {
		return err
	}
	defer f.close()
	if f.identity != nil && !f.bootstrapUnfinished() {
		return fmt.Errorf(`%s holds a controller already; start it with "hepor controller run"`, config.DataDir)
	}
	_, err = f.bootstrap()
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// initialize gives a new folder its identity under Config.Init. If a seal key, a client file or a listening Join
// address shows that a cluster exists, it joins that or refuses: Init may be left in the configuration of a controller
// whose disk has been replaced.
func (f *folder) initialize(ctx context.Context) (*seal.Key, error) {
	if !exists(f.config.KeyFile) && !slices.ContainsFunc(f.config.Join, func(a string) bool { return listens(ctx, a) }) {
		return f.bootstrap()
	}
	if len(f.config.Join) > 0 {
		f.config.Log.Info("a cluster exists, so this controller joins it and founds none")
		return f.join(ctx)
	}
	key, err := seal.ReadKey(f.config.KeyFile)
	if err != nil {
		return nil, err
	}
	if admin, err := client.Load(f.config.ClientFile); err == nil {
		for _, address := range admin.Addresses {
			if cluster, err := fetchCluster(ctx, key, withPort(address)); err == nil {
				return key, f.adopt(cluster, key)
			}
		}
	}
	return nil, f.refuseBootstrap(f.config.KeyFile)
}

func listens(ctx context.Context, address string) bool {
	connection, err := (&net.Dialer{Timeout: peerTimeout}).DialContext(ctx, "tcp", withPort(address))
	if err == nil {
		_ = connection.Close() // nothing was sent
	}
	return err == nil
}

func (f *folder) refuseBootstrap(existing string) error {
	return fmt.Errorf(`%s belongs to a cluster that exists or has existed, so init founds no other. To rejoin, run `+
		`"hepor controller join ADDRESS", or set join in the configuration. If every controller is lost, run `+
		`"hepor restore". For a new cluster, move that file away first`, existing)
}

// bootstrap creates the CA and the seal key of a new cluster. The key is stored last, so a key beside a new folder
// never comes from a bootstrap that was interrupted.
func (f *folder) bootstrap() (*seal.Key, error) {
	for _, existing := range []string{f.config.KeyFile, f.config.ClientFile} {
		if exists(existing) {
			return nil, f.refuseBootstrap(existing)
		}
	}
	key := seal.NewKey()
	charter, err := pki.NewCharter(key)
	if err != nil {
		return nil, err
	}
	f.identity, err = newIdentity(f.config, charter, key)
	if err != nil {
		return nil, err
	}
	f.identity.Bootstrapping = true
	if err := errors.Join(f.save(), syncFolder(f.config.DataDir)); err != nil {
		return nil, err
	}
	if err := key.Write(f.config.KeyFile); err != nil {
		return nil, errors.Join(err, os.Remove(f.path(identityFile)))
	}
	return key, syncFolder(filepath.Dir(f.config.KeyFile))
}

// bootstrapUnfinished reports whether a bootstrap was interrupted before it stored its key. Nobody can have joined that
// cluster, so it is safe to begin again.
func (f *folder) bootstrapUnfinished() bool {
	return f.config.Init && f.identity.Bootstrapping && !f.identity.HasLog && !exists(f.path(raftFolder)) &&
		!exists(f.config.KeyFile)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
