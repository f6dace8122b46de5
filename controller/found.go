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

// Found fills an unused data folder with a new cluster, which Run then starts without Config.Init.
func Found(given Config) error {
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
	if f.identity != nil && !f.unfounded() {
		return fmt.Errorf(`%s holds a controller already; start it with "hepor controller run"`, config.DataDir)
	}
	_, err = f.found()
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// initialize gives a new folder its identity under Config.Init. Where there is a sign of a cluster it joins that one,
// or refuses: a configuration outlasts the disk for which it was written.
func (f *folder) initialize(ctx context.Context) (*seal.Key, error) {
	if !exists(f.config.KeyFile) && !slices.ContainsFunc(f.config.Join, func(a string) bool { return listens(ctx, a) }) {
		return f.found()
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
			if cluster, err := welcome(ctx, key, withPort(address)); err == nil {
				return key, f.adopt(cluster, key)
			}
		}
	}
	return nil, f.refuseFounding(f.config.KeyFile)
}

func listens(ctx context.Context, address string) bool {
	connection, err := (&net.Dialer{Timeout: peerPatience}).DialContext(ctx, "tcp", withPort(address))
	if err == nil {
		_ = connection.Close() // nothing was sent
	}
	return err == nil
}

func (f *folder) refuseFounding(sign string) error {
	return fmt.Errorf(`%s belongs to a cluster that exists or has existed, so init founds no other. To rejoin, run `+
		`"hepor controller join ADDRESS", or set join in the configuration. If every controller is lost, run `+
		`"hepor restore". For a new cluster, move that file away first`, sign)
}

// found creates the CA and the seal key of a new cluster. The key is stored last, so a key beside a new folder is
// never that of a founding that was cut short.
func (f *folder) found() (*seal.Key, error) {
	for _, sign := range []string{f.config.KeyFile, f.config.ClientFile} {
		if exists(sign) {
			return nil, f.refuseFounding(sign)
		}
	}
	key := seal.NewKey()
	charter, err := pki.NewCharter(key)
	if err != nil {
		return nil, err
	}
	if f.identity, err = newIdentity(f.config, charter, key); err != nil {
		return nil, err
	}
	f.identity.Founding = true
	if err := errors.Join(f.save(), syncFolder(f.config.DataDir)); err != nil {
		return nil, err
	}
	if err := key.Write(f.config.KeyFile); err != nil {
		return nil, errors.Join(err, os.Remove(f.path(identityFile)))
	}
	return key, syncFolder(filepath.Dir(f.config.KeyFile))
}

// unfounded reports whether a founding was cut short before it stored its key. Nobody knows that cluster.
func (f *folder) unfounded() bool {
	return f.config.Init && f.identity.Founding && !f.identity.Begun && !exists(f.path(raftFolder)) &&
		!exists(f.config.KeyFile)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
