package redfish

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"
	"github.com/stmcginnis/gofish/redfish"

	"github.com/heporcloud/hepor/bmc/internal/driver"
)

// basicAuthPeriod is how long basic authentication is used after no session could be opened. It exceeds the usual
// session timeout, so a session whose token was lost on the way has expired before the next is opened.
const basicAuthPeriod = 35 * time.Minute

// maxRejected bounds the sessions remembered for a later check.
const maxRejected = 8

// session sends requests as one account, and holds at most one Redfish session.
type session struct {
	username, password string
	transport          *transport

	api  *gofish.APIClient
	root serviceRoot

	token, uri string
	basicUntil time.Time
	// rejected holds sessions whose token the BMC rejected, but which may still count against its session limit.
	rejected []string
}

// exchange is one request through gofish.
type exchange func() error

// send makes one request with the credentials at hand, and never logs in.
func (s *session) send(ctx context.Context, request exchange) error {
	s.transport.ctx, s.transport.authorize = ctx, s.authorize
	return translate(request(), s.password)
}

func (s *session) authorize(request *http.Request) {
	switch {
	case s.token != "":
		request.Header.Set("X-Auth-Token", s.token)
	case s.basic():
		request.SetBasicAuth(s.username, s.password)
	}
}

func (s *session) basic() bool { return time.Now().Before(s.basicUntil) }

// do makes a request, logging in first if need be and once more if the session has expired.
func (s *session) do(ctx context.Context, request exchange) error {
	for renewed := false; ; renewed = true {
		if err := s.open(ctx); err != nil {
			return err
		}
		err := s.send(ctx, request)
		switch {
		case !answered(err, http.StatusUnauthorized):
			return err
		case s.token == "":
			s.basicUntil = time.Time{}
			return driver.Refused(s.username)
		case renewed:
			return fmt.Errorf("%w: it rejects the session that it has just opened", driver.ErrUnreachable)
		}
		if err := s.logOut(ctx); err != nil {
			return err
		}
	}
}

func (s *session) open(ctx context.Context) error {
	if s.api == nil {
		if err := s.connect(ctx); err != nil {
			return err
		}
	}
	if s.username == "" || s.token != "" || s.basic() {
		return nil
	}
	return s.logIn(ctx)
}

// connect reads the service root, which needs no login.
func (s *session) connect(ctx context.Context) error {
	err := s.send(ctx, func() error {
		//nolint:contextcheck // The transport supplies each request's context.
		api, err := gofish.Connect(gofish.ClientConfig{
			Endpoint: s.transport.origin.String(), HTTPClient: s.transport.client(),
		})
		if err != nil {
			return err
		}
		if _, err := fetch(api, common.DefaultServiceRoot, &s.root); err != nil {
			return err
		}
		s.api = api
		return nil
	})
	if err == nil || errors.Is(err, driver.ErrUnreachable) || errors.Is(err, driver.ErrUntrusted) {
		return err
	}
	return fmt.Errorf("no Redfish service at %s: %w", common.DefaultServiceRoot, err)
}

func (s *session) logIn(ctx context.Context) error {
	if s.root.Links.Sessions == "" {
		s.basicUntil = time.Now().Add(basicAuthPeriod)
		return nil
	}
	// Read the root first: a login that times out may leave a session behind, so one is sent only to a BMC that answers.
	err := s.send(ctx, func() error {
		_, err := fetch(s.api, common.DefaultServiceRoot, &s.root)
		return err
	})
	if err != nil {
		return err
	}
	// A login that the caller abandoned would leave a session that nobody can close.
	err = s.send(context.WithoutCancel(ctx), func() error {
		grant, err := redfish.CreateSession(s.api, string(s.root.Links.Sessions), s.username, s.password)
		if err == nil {
			s.token, s.uri = grant.Token, string(toLink(grant.Session))
		}
		return err
	})
	switch {
	case s.token != "":
		s.deleteRejected(ctx)
		return nil
	case answered(err, http.StatusUnauthorized, http.StatusForbidden):
		return driver.Refused(s.username)
	case answered(err) && errors.Is(err, driver.ErrUnreachable) && !mentions(err, "SessionLimit"):
		return err
	}
	s.basicUntil = time.Now().Add(basicAuthPeriod)
	if answered(err) {
		return nil
	}
	return err
}

// logOut keeps the session if the BMC cannot be asked to end it.
func (s *session) logOut(ctx context.Context) error {
	if s.uri != "" {
		err := s.send(ctx, func() error { return redfish.DeleteSession(s.api, s.uri) })
		switch {
		case answered(err, http.StatusUnauthorized):
			s.rejected = append(s.rejected[max(0, len(s.rejected)-maxRejected+1):], s.uri)
		case errors.Is(err, driver.ErrUnreachable), err != nil && !answered(err):
			return err
		}
	}
	s.token, s.uri = "", ""
	return nil
}

// deleteRejected deletes the rejected sessions that still exist. A restarted BMC reuses URIs, so it checks the owner.
func (s *session) deleteRejected(ctx context.Context) {
	s.rejected = slices.DeleteFunc(s.rejected, func(uri string) bool {
		err := s.send(ctx, func() error {
			var found struct{ UserName string }
			if _, err := fetch(s.api, link(uri), &found); err != nil || found.UserName != s.username || uri == s.uri {
				return err
			}
			return redfish.DeleteSession(s.api, uri)
		})
		return !errors.Is(err, driver.ErrUnreachable) && !answered(err, http.StatusUnauthorized)
	})
}

func (s *session) close(ctx context.Context) error {
	defer s.transport.base.CloseIdleConnections()
	if s.token != "" {
		s.deleteRejected(ctx)
	}
	return s.logOut(ctx)
}
