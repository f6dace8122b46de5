package controller

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/heporcloud/hepor/controller/internal/dashboard"
	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/state"
)

// serveHTTPS serves three audiences on one port. The TLS server name says which, and so what a caller must prove.
func (n *node) serveHTTPS(ctx context.Context) error {
	configs := map[string]*tls.Config{pki.PeerName: n.core.identity.ForPeers(), pki.JoinName: n.core.peers.keyHolder}
	forClients, err := forBrowsers(n.core.identity.ForClients(), n.config.Dashboard, n.config.Log)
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
				if err := n.core.identity.CheckPeer(*r.TLS); err != nil { // a connection can outlast its member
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

// peerRoutes serves the other members, who have shown a controller's certificate.
func (n *node) peerRoutes() http.Handler {
	mux := http.NewServeMux()
	route(mux, statusPath, n.core.status)
	route(mux, notePath, func(ctx context.Context, note state.Note) (struct{}, error) {
		_, err := n.core.Do(ctx, "", &note)
		return struct{}{}, err
	})
	n.core.routes(mux)
	return mux
}

// joinRoutes serves callers who have shown that they hold the seal key.
func (n *node) joinRoutes() http.Handler {
	mux := http.NewServeMux()
	route(mux, clusterPath, n.core.describeCluster)
	route(mux, announcePath, func(ctx context.Context, a announcement) (string, error) {
		leader, _ := n.core.Leader()
		return leader.API, n.core.admit(ctx, a)
	})
	route(mux, adminPath, n.admin.grantAdmin)
	mux.HandleFunc("POST "+snapshotPath, func(w http.ResponseWriter, _ *http.Request) {
		if err := n.core.raft.ExportSnapshot(w); err != nil { // the caller finds it cut short
			n.config.Log.Warn("could not give another controller a snapshot", "error", err)
		}
	})
	return mux
}
