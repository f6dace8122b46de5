package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/agent/uplink"
	"github.com/heporcloud/hepor/protocol"
)

// Files in the state folder.
const (
	identityFile = "identity.json"
	// joiningFile holds the key of a join that got no answer, so that a retry presents the same key.
	joiningFile = "joining.json"
	memoryFile  = "memory.json"
)

// Joined reports whether the state folder belongs to a host that has joined a cluster.
func Joined(stateDir string) bool {
	_, err := os.Stat(filepath.Join(stateDir, identityFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// Join enrols the host with the cluster whose CA the token pins, through the first of the controllers' API addresses
// that answers. Joining again as the same host keeps its key and its tasks. Under another name, on other hardware or
// in another cluster the host starts afresh.
func Join(ctx context.Context, config Config, addresses []string, token protocol.JoinToken) error {
	config, err := config.complete()
	if err != nil {
		return err
	}
	name, err := config.hostName()
	if err != nil {
		return err
	}
	machine, err := config.host()
	if err != nil {
		return err
	}
	state, err := statedir.Open(config.StateDir)
	if err != nil {
		return err
	}
	defer state.Close()
	id := uplink.Identity{Host: name, Machine: machine.Machine(), Pin: strings.ToLower(token.CA)}
	known, err := findKey(&id, state)
	if err != nil {
		return err
	}
	id.Credentials, err = id.RequestCertificate(ctx, addresses, protocol.JoinPath, token.Secret)
	if err != nil {
		return fmt.Errorf("join as %s: %w", name, err)
	}
	if !known {
		if err := statedir.Write(state, memoryFile, core.Memory{}); err != nil {
			return err
		}
	}
	if err := statedir.Write(state, identityFile, id); err != nil {
		return err
	}
	return os.RemoveAll(state.Path(joiningFile))
}

func (c Config) hostName() (protocol.HostName, error) {
	own, _ := os.Hostname()
	own, _, _ = strings.Cut(strings.ToLower(own), ".")
	name := cmp.Or(c.Name, protocol.HostName(own))
	if err := name.Validate(); err != nil {
		return "", fmt.Errorf("%w; choose one with --name", err)
	}
	return name, nil
}

// findKey sets id.Key to a stored key for the same identity, or to a new one. known reports whether the folder was
// already enrolled with it.
func findKey(id *uplink.Identity, state *statedir.Dir) (known bool, err error) {
	for _, file := range []string{identityFile, joiningFile} {
		old, err := statedir.Read[uplink.Identity](state, file)
		if err != nil {
			return false, err
		}
		if old.Host == id.Host && old.Machine == id.Machine && old.Pin == id.Pin {
			id.Key = old.Key
			return file == identityFile, nil
		}
	}
	id.Key, err = uplink.NewKey()
	if err != nil {
		return false, err
	}
	return false, statedir.Write(state, joiningFile, id)
}
