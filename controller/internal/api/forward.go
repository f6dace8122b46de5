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
	"sync/atomic"
	"time"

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

func (s *Server) newTransport() http.RoundTripper {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.core.CA()))
	return &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: protocol.ServerName, MinVersion: tls.VersionTLS13},
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     30 * time.Second,
	}
}

// serveByLeader has the leader answer, waiting through an election.
func (s *Server) serveByLeader(w http.ResponseWriter, r *http.Request) error {
	var failure error = protocol.Unavailable.Errorf("the cluster has no leader; a majority of its controllers must be up")
	for timeUp := time.After(s.limits.election); ; {
		leader, known := s.core.Leader()
		switch {
		case known && leader.Name == s.core.Self().Name:
			return s.serveHere(w, r)
		case r.Header.Get(forwardedHeader) != "":
			return protocol.Unavailable.Errorf("the leader has changed; try again")
		case known:
			var again bool
			if again, failure = s.forward(w, r, leader); !again {
				return failure
			}
		}
		select {
		case <-time.After(redialPause):
		case <-timeUp:
			return failure
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
}

// forward passes a request on. If that fails, again says that trying once more cannot make a change twice.
func (s *Server) forward(w http.ResponseWriter, r *http.Request, leader protocol.Endpoints) (again bool, err error) {
	body, err := s.buffer(w, r)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	go s.cancelWhenDeposed(ctx, cancel, leader)

	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	proxy := httputil.ReverseProxy{
		Transport: s.toLeader(),
		ErrorLog:  slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		Rewrite: func(request *httputil.ProxyRequest) {
			out := request.Out
			out.URL.Scheme, out.URL.Host = "https", leader.API
			out.Header.Set(forwardedHeader, s.core.Self().Name)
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

// cancelWhenDeposed frees a request from a leader that hangs, as soon as the cluster has given up on it.
func (s *Server) cancelWhenDeposed(ctx context.Context, cancel context.CancelCauseFunc, leader protocol.Endpoints) {
	check := time.NewTicker(handoverGrace / 2)
	defer check.Stop()
	for lastSeen := time.Now(); time.Since(lastSeen) < handoverGrace; {
		select {
		case <-ctx.Done():
			return
		case <-check.C:
		}
		if current, known := s.core.Leader(); known && current.Name == leader.Name {
			lastSeen = time.Now()
		}
	}
	cancel(errors.New("it no longer leads"))
}
