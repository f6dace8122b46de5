package controller

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/heporcloud/hepor/controller/internal/dashboard"
	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// peerPatience is how long another controller may take over a small question.
	peerPatience = 3 * time.Second
	maxPeerBody  = protocol.MiB
)

// serveHTTPS serves three audiences on one port. The TLS server name says which, and so what a caller must prove.
func (n *node) serveHTTPS(ctx context.Context) error {
	configs := map[string]*tls.Config{pki.PeerName: n.identity.ForPeers(), pki.JoinName: n.peers.keyHolder}
	forClients, err := n.forBrowsers(n.identity.ForClients())
	if err != nil {
		return err
	}
	forClients.NextProtos = []string{"h2", "http/1.1"}
	forClients.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		return configs[hello.ServerName], nil
	}
	forPeers, forJoiners, forUsers := n.peerRoutes(), n.joinRoutes(), dashboard.Around(n.api)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.TLS == nil {
				dashboard.Plain(w, r, forUsers)
				return
			}
			switch r.TLS.ServerName {
			case pki.JoinName:
				forJoiners.ServeHTTP(w, r)
			case pki.PeerName:
				if err := n.identity.CheckPeer(*r.TLS); err != nil { // a connection can outlast its member
					http.Error(w, err.Error(), http.StatusForbidden)
					return
				}
				forPeers.ServeHTTP(w, r)
			default:
				forUsers.ServeHTTP(w, r)
			}
		}),
		TLSConfig: forClients, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog:    n.httpLog(),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // nothing is left to tell
	return fmt.Errorf("serve the API: %w", server.Serve(dashboard.Listen(n.listeners.all[apiPort], forClients)))
}

func (n *node) httpLog() *log.Logger {
	return slog.NewLogLogger(n.config.Log.Handler(), slog.LevelDebug)
}

// peers holds the clients by which a controller calls others: as a member, and as a holder of the seal key.
type peers struct {
	members, joiners *http.Client
	keyHolder        *tls.Config

	// slots bound the pieces of output on their way to each address, so that a hung peer ties up little memory.
	slots slots
}

func newPeers(identity *pki.Controller, key *seal.Key) (*peers, error) {
	keyHolder, err := pki.ForKeyHolders(key)
	if err != nil {
		return nil, err
	}
	return &peers{members: newClient(identity.ForPeers()), joiners: newClient(keyHolder), keyHolder: keyHolder}, nil
}

func newClient(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: config, DialContext: (&net.Dialer{Timeout: peerPatience}).DialContext,
		TLSHandshakeTimeout: 2 * peerPatience, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
	}}
}

func (p *peers) close() {
	p.members.CloseIdleConnections()
	p.joiners.CloseIdleConnections()
}

// answer is the body of every reply between controllers.
type answer[T any] struct {
	Error *protocol.Error `json:"error,omitempty"`
	Value T               `json:"value"`
}

func route[Q, A any](mux *http.ServeMux, path string, serve func(context.Context, Q) (A, error)) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var request Q
		var reply answer[A]
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, int64(maxPeerBody))).Decode(&request)
		if err == nil {
			reply.Value, err = serve(r.Context(), request)
		}
		reply.Error = onTheWire(err)
		_ = json.NewEncoder(w).Encode(reply) // the caller has gone
	})
}

// call asks another controller. A refusal may come with a value.
func call[Q, A any](ctx context.Context, client *http.Client, address, path string, request Q) (A, error) {
	var reply answer[A]
	body, err := json.Marshal(request)
	if err != nil {
		return reply.Value, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+path, bytes.NewReader(body))
	if err != nil {
		return reply.Value, err
	}
	post.Header["Idempotency-Key"] = nil // all these calls can be repeated, as on a connection that has gone stale
	response, err := client.Do(post)
	if err != nil {
		return reply.Value, fmt.Errorf("reach the controller at %s: %w", address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
	case response.StatusCode != http.StatusOK:
		err = fmt.Errorf("%s: %.200s", response.Status, bytes.TrimSpace(text))
	default:
		err = json.Unmarshal(text, &reply)
	}
	if err != nil {
		return reply.Value, fmt.Errorf("ask the controller at %s: %w", address, err)
	}
	if reply.Error != nil {
		return reply.Value, reply.Error
	}
	return reply.Value, nil
}
