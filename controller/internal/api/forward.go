package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// forwardedHeader keeps two controllers that each take the other for the leader from passing a request for ever.
	forwardedHeader = "Hepor-Forwarded"
	connectTimeout  = 3 * time.Second
	redialPause     = 25 * time.Millisecond
	// handoverGrace lets a leader that steps down finish the answers that it has begun.
	handoverGrace = 500 * time.Millisecond
)

// forwarder passes a follower's requests to the leader.
type forwarder struct {
	core   core.Membership
	limits *limits
	log    *slog.Logger
	// transport is made at first use, since a controller that is joining has no CA yet.
	transport func() http.RoundTripper
}

func newForwarder(cluster core.Core, limits *limits, log *slog.Logger) *forwarder {
	transport := sync.OnceValue(func() http.RoundTripper { return newTransport(cluster.CA()) })
	return &forwarder{core: cluster, limits: limits, log: log, transport: transport}
}

func newTransport(ca string) http.RoundTripper {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	return &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: protocol.ServerName, MinVersion: tls.VersionTLS13},
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
	}
}

// forward passes a request on. If that fails, retry reports whether it is safe to send again: it never reached the
// leader, only reads, or has an idempotency key.
func (f *forwarder) forward(w http.ResponseWriter, r *http.Request, leader protocol.Endpoints) (retry bool, err error) {
	body, err := f.limits.bufferBody(w, r)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	go f.cancelWhenDeposed(ctx, cancel, leader)

	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	proxy := httputil.ReverseProxy{
		Transport: f.transport(),
		ErrorLog:  slog.NewLogLogger(f.log.Handler(), slog.LevelDebug),
		Rewrite: func(request *httputil.ProxyRequest) {
			out := request.Out
			out.URL.Scheme, out.URL.Host = "https", leader.API
			out.Header.Set(forwardedHeader, f.core.Self().Name)
			out.ContentLength, out.TransferEncoding, out.Body = int64(len(body)), nil, nil
			if len(body) > 0 {
				out.Body = io.NopCloser(bytes.NewReader(body))
			}
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = protocol.Unavailable.Errorf("the leader %s did not answer: %v", leader.Name, cause)
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
	keyed := r.URL.Path == jobsPath && r.Header.Get(protocol.IdempotencyHeader) != ""
	return err != nil && (!connected.Load() || r.Method == http.MethodGet || keyed), err
}

// cancelWhenDeposed cancels a forwarded request once its target has not been the leader for handoverGrace, so that a
// hung leader does not hang the caller.
func (f *forwarder) cancelWhenDeposed(ctx context.Context, cancel context.CancelCauseFunc, leader protocol.Endpoints) {
	check := time.NewTicker(handoverGrace / 2)
	defer check.Stop()
	for lastSeen := time.Now(); time.Since(lastSeen) < handoverGrace; {
		select {
		case <-ctx.Done():
			return
		case <-check.C:
		}
		if current, known := f.core.Leader(); known && current.Name == leader.Name {
			lastSeen = time.Now()
		}
	}
	cancel(errors.New("it no longer leads"))
}
