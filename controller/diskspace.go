package controller

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/controller/internal/output"
	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// A paused controller starts again once it can write probeSize to probeFile.
	probeFile, probeSize = "probe", protocol.MiB
	probeEvery           = time.Second
	// handOverEvery keeps controllers that all lack space from passing leadership round without end.
	handOverEvery = 5 * time.Minute
	remindEvery   = time.Hour
)

// isDiskFull has to look at the error's text, because BoltDB and Raft format the system's error without wrapping it.
func isDiskFull(err error) bool {
	return err != nil &&
		(strings.Contains(err.Error(), syscall.ENOSPC.Error()) || strings.Contains(err.Error(), syscall.EDQUOT.Error()))
}

// waitForSpace stands in for a controller that has stopped on a full disk. Until there is space or ctx ends, it answers
// every caller with the reason. It returns cause if the folder holds no controller yet.
func waitForSpace(ctx context.Context, given Config, cause error) error {
	config, err := given.complete()
	if err != nil {
		return err
	}
	n := &node{config: &config}
	n.folder, err = lockFolder(n.config)
	if err != nil {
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
	for backoff.Sleep(ctx, probeEvery) && !n.folder.hasSpace() {
	}
	return n.close()
}

func (f *folder) hasSpace() bool {
	err := os.WriteFile(f.path(probeFile), make([]byte, probeSize), 0o600)
	_ = os.Remove(f.path(probeFile)) // it may not have been made
	return !isDiskFull(err)
}

// refuseAll answers users and other controllers with a refusal, each in their own format, until stop is called.
func (n *node) refuseAll(refusal *protocol.Error) (stop func() error) {
	forClients, forPeers := n.core.identity.ForClients(), n.core.identity.ForPeers()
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

// diskMonitor watches the free space of the disk that holds output.
type diskMonitor struct {
	replica *replica
	files   *output.Store
	log     *slog.Logger
	// report has the leader record an event.
	report func(context.Context, state.Note) error
}

// run raises an alert while the disk is too full for output, and has a leader hand over.
func (d *diskMonitor) run(ctx context.Context) error {
	var alerted, handedOver time.Time
	for backoff.Sleep(ctx, probeEvery) {
		shortage := d.files.Shortage()
		if shortage == nil {
			continue
		}
		if time.Since(alerted) > remindEvery {
			note := state.Note{
				Kind: protocol.EventAlert, Code: protocol.EventControllerDiskLow,
				Message: fmt.Sprintf("%s takes no output, and jobs that print "+
					"may wait for that: %v; make room, or lower retention.output", d.replica.self.Name, shortage),
			}
			if d.report(ctx, note) == nil {
				d.log.Warn(note.Message)
				alerted = time.Now()
			}
		}
		if d.replica.term.Load() != nil && time.Since(handedOver) > handOverEvery {
			d.replica.stepDown(ctx)
			handedOver = time.Now()
		}
	}
	return nil
}
