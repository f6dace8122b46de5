// Package api is a controller's HTTP API.
//
// Server limits and authenticates a request, and forwards it to the leader if need be. The router checks the caller's
// role and decodes the input. One handler type for each resource, listed in New, translates between the bodies in
// protocol and the state.
//
// The package reaches the cluster only through core.Core. It decides nothing about jobs or power, and leaves sums of
// energy to the package accounting.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/heporcloud/hepor/controller/internal/accounting"
	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	healthPath  = "/v1/health"
	membersPath = "/v1/controllers"
)

// Options are what a Server is made of.
type Options struct {
	Core core.Core
	// Log defaults to slog.Default.
	Log *slog.Logger
	// DashboardURL is where sign-in links lead, if the administrator has said.
	DashboardURL string
}

// Server is the API's http.Handler. It limits and authenticates each request, and forwards it to the leader or passes
// it to the handler of its resource.
type Server struct {
	core   core.Core
	limits limits

	rates     callerRates
	anonymous anonymousLimiter
	forwarder *forwarder
	router    *router

	logins *Logins
	fleet  *fleetMonitor
}

// New returns the API of a controller. It calls nothing of the Core yet.
func New(options Options) *Server {
	cluster, log := options.Core, cmp.Or(options.Log, slog.Default())
	s := &Server{core: cluster, limits: defaultLimits, router: newRouter(log), fleet: &fleetMonitor{core: cluster}}
	s.rates.limits = &s.limits
	s.anonymous.core, s.anonymous.limits = cluster, &s.limits
	s.forwarder = newForwarder(cluster, &s.limits, log)
	s.logins = &Logins{core: cluster, rates: &s.rates, errs: s.router.errs}

	jobs := &jobReader{core: cluster, history: cluster}
	admission := &admission{core: cluster, quota: queueQuota{limit: &s.limits.queue}}
	reporter := accounting.Reporter{Cluster: cluster, History: cluster}
	for _, resource := range []handler{
		&jobHandler{core: cluster, history: cluster, jobs: jobs, admission: admission},
		&contractHandler{core: cluster, admission: admission},
		&outputHandler{core: cluster, jobs: jobs},
		&attachmentHandler{core: cluster},
		&allocationHandler{core: cluster, jobs: jobs},
		&migrationHandler{core: cluster, jobs: jobs},
		&serviceHandler{core: cluster, jobs: jobs, admission: admission},
		&shareHandler{core: cluster},
		&sizingHandler{core: cluster},
		&maintenanceHandler{core: cluster},
		&hostHandler{core: cluster},
		&powerHandler{core: cluster, limits: &s.limits},
		&clusterHandler{core: cluster, errs: s.router.errs},
		&restoreHandler{core: cluster, jobs: jobs},
		&reportHandler{core: cluster, reporter: reporter},
		&forecastHandler{reporter: reporter},
		&tariffHandler{core: cluster},
		&metricsHandler{core: cluster},
		&userHandler{core: cluster},
		&tokenHandler{core: cluster},
		&enrolmentHandler{core: cluster, rates: &s.rates, log: log},
		&signInHandler{core: cluster, dashboardURL: options.DashboardURL},
		s.fleet,
	} {
		resource.routes(s.router)
	}
	return s
}

// Logins returns the part of the API that agents reach over the bus. It shares the rate limits of the rest.
func (s *Server) Logins() *Logins { return s.logins }

// Sample records the fleet's watts and load for the dashboard until ctx ends.
func (s *Server) Sample(ctx context.Context) { s.fleet.run(ctx) }

// needsToken is false for the routes that are open to all. Each route with the role open must be listed here.
func needsToken(r *http.Request) bool {
	return r.URL.Path != healthPath && r.URL.Path != protocol.JoinPath && r.URL.Path != protocol.RenewPath &&
		r.URL.Path != sessionsPath
}

// needsLeader is false for the routes that each controller answers for itself.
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
	err := s.anonymous.check(w, r)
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
		s.router.errs.write(w, err)
	}
}

type callerKey struct{}

// serveHere authenticates a request and runs its handler on this controller.
func (s *Server) serveHere(w http.ResponseWriter, r *http.Request) error {
	caller := &auth.Caller{}
	if needsToken(r) {
		var err error
		*caller, err = s.identify(w, r)
		if err != nil {
			return err
		}
		if err := s.rates.take("the user " + string(caller.Name)); err != nil {
			return err
		}
	}
	if _, err := s.limits.bufferBody(w, r); err != nil {
		return err
	}
	r = r.Clone(context.WithValue(r.Context(), callerKey{}, caller))
	r.Header.Set("Content-Type", "application/json") // curl -d says otherwise
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	s.router.ServeHTTP(w, r)
	return nil
}

// identify checks a request's token. On the leader it uses a linearizable read, so whatever a handler then gets from
// Peek is at least as new as the request.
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
		if _, led := s.core.Leader(); refused != nil && !led { // the state is empty until there is a leader
			refused = protocol.Unavailable.Errorf("it has no leader, and without one does not know the token; " +
				"a majority of the controllers must be up")
		}
	}
	err = cmp.Or(err, refused)
	if err == nil {
		w.Header().Set(protocol.ControllersHeader, strings.Join(addresses, ","))
		err = caller.Require(protocol.RoleViewer, "using the cluster")
	}
	return caller, err
}

// serveByLeader answers a request if this controller leads, and otherwise forwards it. It waits up to limits.election
// for a leader.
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
			retry, err := s.forwarder.forward(w, r, leader)
			if !retry {
				return err
			}
			failure = err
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
