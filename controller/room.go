package controller

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// A paused controller starts again once it can write probeSize to probeFile.
	probeFile, probeSize = "probe", protocol.MiB
	probeEvery           = time.Second
	// handOverEvery keeps controllers that are all short of room from passing leadership round and round.
	handOverEvery = 5 * time.Minute
	remindEvery   = time.Hour
)

// forWantOfRoom goes by the words, for BoltDB and Raft pass on no more than those.
func forWantOfRoom(err error) bool {
	return err != nil &&
		(strings.Contains(err.Error(), syscall.ENOSPC.Error()) || strings.Contains(err.Error(), syscall.EDQUOT.Error()))
}

// awaitRoom is a controller that has stopped on a full disk. Until that has room or ctx ends, it tells whoever calls
// what is the matter. It returns cause if the folder holds no controller yet.
func awaitRoom(ctx context.Context, given Config, cause error) error {
	config, err := given.complete()
	if err != nil {
		return err
	}
	n := &node{config: &config}
	if n.folder, err = lockFolder(n.config); err != nil {
		return errors.Join(cause, err)
	}
	n.closers = append(n.closers, n.folder.close)
	if n.folder.identity == nil {
		return errors.Join(cause, n.close())
	}
	refusal := protocol.Unavailable.Errorf("the disk of %s is full, and it has paused; it goes on by itself once "+
		"there is room in %s", n.folder.identity.Name, config.DataDir)
	config.Log.Error(refusal.Message, "error", cause)
	if n.identify(ctx) == nil { // otherwise the next start says why not
		n.listeners.release(busPort, raftPort, routePort)
		n.closers = append(n.closers, n.refuseAll(refusal))
	}
	for pause(ctx, probeEvery) && !n.folder.hasRoom() {
	}
	return n.close()
}

func (f *folder) hasRoom() bool {
	err := os.WriteFile(f.path(probeFile), make([]byte, probeSize), 0o600)
	_ = os.Remove(f.path(probeFile)) // it may not have been made
	return !forWantOfRoom(err)
}

// refuseAll answers users and other controllers, each in their own form, until stop is called.
func (n *node) refuseAll(refusal *protocol.Error) (stop func() error) {
	forClients, forPeers := n.identity.ForClients(), n.identity.ForPeers()
	forClients.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		return map[string]*tls.Config{pki.PeerName: forPeers}[hello.ServerName], nil
	}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: n.httpLog(),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if r.TLS.ServerName == pki.PeerName {
				_ = json.NewEncoder(w).Encode(struct { // the caller has gone
					Error *protocol.Error `json:"error"`
				}{refusal})
				return
			}
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = json.NewEncoder(w).Encode(refusal) // likewise
		}),
	}
	go func() { _ = server.Serve(tls.NewListener(n.listeners.all[apiPort], forClients)) }() // it ends at stop
	return func() error { _ = server.Close(); return nil }
}

// keepRoom raises an alert while the disk is too full for output, and has a leader hand over.
func (n *node) keepRoom(ctx context.Context) error {
	var told, handedOver time.Time
	for pause(ctx, probeEvery) {
		shortage := n.files.Shortage()
		if shortage == nil {
			continue
		}
		if time.Since(told) > remindEvery {
			note := state.Note{
				Kind: protocol.EventAlert, Code: protocol.EventControllerDiskLow,
				Message: fmt.Sprintf("%s takes no output, and jobs that print "+
					"may wait for that: %v; make room, or lower retention.output", n.self.Name, shortage),
			}
			if n.tellLeader(ctx, note) == nil {
				n.config.Log.Warn(note.Message)
				told = time.Now()
			}
		}
		if n.term.Load() != nil && time.Since(handedOver) > handOverEvery {
			n.stepDown(ctx)
			handedOver = time.Now()
		}
	}
	return nil
}
