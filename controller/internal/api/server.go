// Package api is a controller's HTTP API.
//
// It owns who may do what, the limits on requests, forwarding to the leader, and the translation between the bodies in
// protocol and the state. It reaches the cluster only through core.Core, and decides nothing about jobs or power.
package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	healthPath  = "/v1/health"
	membersPath = "/v1/controllers"
	bodyTimeout = 30 * time.Second
)

// Options are what a Server is made of.
type Options struct {
	Core core.Core
	// Log defaults to slog.Default.
	Log *slog.Logger
	// DashboardURL is where sign-in links lead, if the administrator has said.
	DashboardURL string
}

// Server is the API's http.Handler.
type Server struct {
	core   core.Core
	log    *slog.Logger
	limits limits
	mux    *http.ServeMux
	api    huma.API
	// toLeader is made at first use, since a controller that is joining has no CA yet.
	toLeader func() http.RoundTripper

	rates     rates
	anonymous anonymous
	queue     queueCensus
	hosts     hostCensus
	// lastEnded spares decoding a large job from history once for each of its tasks.
	lastEnded atomic.Pointer[state.Job]
	dashboard dashboard
}

// New returns the API of a controller. It calls nothing of the Core yet.
func New(options Options) *Server {
	s := &Server{
		core: options.Core, log: cmp.Or(options.Log, slog.Default()), limits: defaultLimits, mux: http.NewServeMux(),
	}
	s.toLeader = sync.OnceValue(s.newTransport)
	s.api = newHuma(s.mux)
	s.routeJobs()
	s.routeContracts()
	s.routeOutput()
	s.routeMoves()
	s.routeAllocations()
	s.routeServices()
	s.routeSizing()
	s.routeHosts()
	s.routePower()
	s.routeCluster()
	s.routeRestore()
	s.routeReports()
	s.routeAccess()
	s.routeAgents()
	s.routeLoad()
	s.routeDashboard(options.DashboardURL)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.refuse(w, protocol.NotFound.Errorf("there is no route %s %.100q; %s.json lists them",
			r.Method, r.URL.Path, documentPath))
	})
	return s
}

// needsToken is the one list of what is open to all.
func needsToken(r *http.Request) bool {
	return r.URL.Path != healthPath && r.URL.Path != protocol.JoinPath && r.URL.Path != protocol.RenewPath &&
		r.URL.Path != sessionsPath
}

func needsLeader(r *http.Request) bool {
	return r.URL.Path != healthPath && r.URL.Path != membersPath && r.URL.Path != metricsPath
}

func bearer(r *http.Request) auth.Secret {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return auth.Secret(strings.TrimSpace(secret))
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := s.limitAnonymous(w, r)
	switch {
	case err != nil:
	case needsToken(r) && bearer(r) == "":
		err = protocol.Unauthenticated.Errorf(`the request has no token; send it as "Authorization: Bearer TOKEN"`)
	case needsLeader(r):
		err = s.serveByLeader(w, r)
	default:
		err = s.serveHere(w, r)
	}
	if err != nil {
		s.refuse(w, err)
	}
}

type callerKey struct{}

func (s *Server) serveHere(w http.ResponseWriter, r *http.Request) error {
	caller := &auth.Caller{}
	if needsToken(r) {
		var err error
		if *caller, err = s.identify(w, r); err != nil {
			return err
		}
		if err := s.rates.take("the user "+string(caller.Name), &s.limits); err != nil {
			return err
		}
	}
	if _, err := s.buffer(w, r); err != nil {
		return err
	}
	r = r.Clone(context.WithValue(r.Context(), callerKey{}, caller))
	r.Header.Set("Content-Type", "application/json") // curl -d says otherwise
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	s.dispatch(w, r)
	return nil
}

// identify checks a request's token. It does so by a linearizable read, so whatever a handler then peeks at is at least
// as new as the request.
func (s *Server) identify(w http.ResponseWriter, r *http.Request) (caller auth.Caller, err error) {
	var refused error
	var addresses []string
	check := func(st *state.State) {
		caller, refused = auth.Identify(&st.Access, bearer(r), time.Now())
		for _, member := range st.Cluster.Members {
			addresses = append(addresses, member.API)
		}
	}
	if needsLeader(r) {
		err = s.core.Read(r.Context(), func(view core.View) { check(view.State()) })
	} else {
		err = s.core.Peek(r.Context(), check)
		if _, led := s.core.Leader(); refused != nil && !led { // after a start, state waits for a leader
			refused = protocol.Unavailable.Errorf("it has no leader, and without one does not know the token; " +
				"a majority of the controllers must be up")
		}
	}
	if err = cmp.Or(err, refused); err == nil {
		w.Header().Set(protocol.ControllersHeader, strings.Join(addresses, ","))
		err = caller.Require(protocol.RoleViewer, "using the cluster")
	}
	return caller, err
}

// buffer reads a request's body within the limits of size and time, and leaves it to be read again.
func (s *Server) buffer(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	limit := s.limits.body
	if !needsToken(r) {
		limit = s.limits.openBody
	}
	tooLarge := func() error { return protocol.TooLarge.Errorf("the request is over the limit of %v", limit) }
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > int64(limit):
		return nil, tooLarge()
	}
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(bodyTimeout)) // fails only where there is no connection
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	} else if err != nil {
		return nil, protocol.Invalid.Errorf("read the request: %v", err)
	}
	_ = connection.SetReadDeadline(time.Time{})
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}

// await calls done now and after each change of the cluster, until it returns true or the time is up.
func (s *Server) await(ctx context.Context, patience time.Duration, done func() (bool, error)) error {
	timeUp := time.After(patience)
	for {
		changed := s.core.Changed()
		if finished, err := done(); finished || err != nil || patience <= 0 {
			return err
		}
		select {
		case <-changed:
		case <-timeUp:
			patience = 0
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// do commits a command in the caller's name.
func (s *Server) do(c call, command state.Command) (*struct{}, error) {
	_, err := s.core.Do(c, c.Name, command)
	return nil, err
}
