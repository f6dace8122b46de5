package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/internal/api"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// adminPath gives a holder of the seal key an administrator's token. That is no more than such a holder has already,
// who can join as a controller.
const adminPath = "/join/v1/admin"

type adminRequest struct {
	// Who is the account and machine that the caller claims, for the audit log.
	Who string `json:"who"`
}

type adminGrant struct {
	// Leader is the API to ask instead, and comes with a refusal.
	Leader    string   `json:"leader,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	CA        string   `json:"ca,omitempty"`
	Token     string   `json:"token,omitempty"`
}

// adminTokens issues administrators' tokens to holders of the seal key, and writes a new cluster's client file.
type adminTokens struct {
	config      *Config
	replica     *replica
	credentials *credentials
}

// grantAdmin needs the leader. The audit entry comes first, so that no token is without one.
func (a *adminTokens) grantAdmin(ctx context.Context, request adminRequest) (grant adminGrant, err error) {
	leader, _ := a.replica.Leader()
	grant.Leader = leader.API
	note := &state.Note{
		Kind: protocol.EventAudit, Code: protocol.EventAdminTokenRequested,
		Message: fmt.Sprintf(
			"a holder of the seal key, who says they are %.100q, asked for an administrator's token", request.Who),
	}
	if _, err := a.replica.Do(ctx, "", note); err != nil {
		return grant, err
	}
	grant.Token, err = api.FirstToken(ctx, a.replica)
	if err != nil {
		return grant, err
	}
	grant.Addresses, grant.CA = othersOf(a.replica.access.current(), ""), a.credentials.CA()
	return grant, nil
}

// askForAdmin asks the controller at an address, and then the leader that it names.
func askForAdmin(ctx context.Context, key *seal.Key, address string, request adminRequest) (adminGrant, error) {
	asker, err := newKeyHolderClient(key)
	if err != nil {
		return adminGrant{}, err
	}
	defer asker.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	grant, err := call[adminRequest, adminGrant](ctx, asker, address, adminPath, request)
	if err != nil && grant.Leader != "" && grant.Leader != address {
		return call[adminRequest, adminGrant](ctx, asker, grant.Leader, adminPath, request)
	}
	return grant, err
}

// WriteClientFile makes a new administrator's client file for the holder of the seal key, and never replaces a file.
// The cluster must have a leader. With no addresses it asks the controller of this configuration, and those of Join.
func WriteClientFile(ctx context.Context, path string, addresses []string, given Config) error {
	config, err := given.complete()
	if err != nil {
		return err
	}
	if exists(path) {
		return fmt.Errorf("%s exists, and may hold a token; name another file", path)
	}
	key, err := seal.ReadKey(config.KeyFile)
	if err != nil {
		return err
	}
	// A token that could not be stored would stay valid, with nobody holding it.
	if err := errors.Join(client.Config{}.Save(path), os.Remove(path)); err != nil {
		return err
	}
	if len(addresses) == 0 {
		addresses = append([]string{localAddress(&config)}, config.Join...)
	}
	var failures []error
	for _, address := range addresses {
		address = withPort(address)
		grant, err := askForAdmin(ctx, key, address, adminRequest{Who: whoAmI()})
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if !slices.Contains(grant.Addresses, address) { // the advertised ones may not be reachable from here
			grant.Addresses = slices.Insert(grant.Addresses, 0, address)
		}
		return client.Config{Addresses: grant.Addresses, CA: grant.CA, Token: grant.Token}.Save(path)
	}
	return fmt.Errorf("ask for an administrator's token: %w", errors.Join(failures...))
}

// localAddress returns the API of the controller that runs with this configuration.
func localAddress(config *Config) string {
	var ready protocol.Endpoints
	text, err := os.ReadFile(filepath.Join(config.DataDir, ReadyFile))
	if err == nil && json.Unmarshal(text, &ready) == nil {
		return ready.API
	}
	host, port, _ := net.SplitHostPort(config.Listen) // complete has given it a port
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}

func whoAmI() string {
	account := strconv.Itoa(os.Getuid())
	if me, err := user.Current(); err == nil {
		account = me.Username
	}
	host, _ := os.Hostname() // it only helps a reader of the log
	return cmp.Or(os.Getenv("SUDO_USER"), account) + "@" + host
}

// firstToken returns a token for the client file of a new, restored or recovered cluster.
func (a *adminTokens) firstToken(ctx context.Context) (string, error) {
	leader, known := a.replica.Leader()
	if !known || leader.Name == a.replica.self.Name {
		return api.FirstToken(ctx, a.replica)
	}
	request := adminRequest{Who: "the controller " + a.replica.self.Name}
	grant, err := askForAdmin(ctx, a.credentials.key, leader.API, request)
	return grant.Token, err
}

// saveClientFile writes Config.ClientFile. One that is there already is kept, under the next free number.
func (a *adminTokens) saveClientFile(token string) error {
	path := a.config.ClientFile
	if exists(path) {
		kept := path
		for number := 1; exists(kept); number++ {
			kept = path + "." + strconv.Itoa(number)
		}
		if err := os.Rename(path, kept); err != nil {
			return fmt.Errorf("keep the earlier client file: %w", err)
		}
		a.config.Log.Info("kept the earlier client file", "path", kept)
	}
	return client.Config{Addresses: []string{a.replica.self.API}, CA: a.credentials.CA(), Token: token}.Save(path)
}
