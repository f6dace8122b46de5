package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/heporcloud/hepor/protocol"
)

// limits keep one caller's mistake, such as a loop without an end, from taking the cluster from the others.
type limits struct {
	// body bounds a request, and openBody one that needs no token.
	body, openBody protocol.Bytes
	// rate and burst bound each user's requests, and each host's renewals and logins.
	rate  rate.Limit
	burst int
	// anonymousRate and anonymousBurst bound the requests from one address that have no valid credential.
	anonymousRate  rate.Limit
	anonymousBurst int
	// queue bounds each user's unfinished jobs.
	queue queueSize
	// userHold is the longest that somebody other than an administrator can keep a host awake at a time.
	userHold protocol.Duration
	// election is how long a request waits for a leader.
	election time.Duration
}

var defaultLimits = limits{
	body: 8 * protocol.MiB, openBody: 64 * protocol.KiB,
	rate: 2000, burst: 50_000,
	anonymousRate: 20, anonymousBurst: 500,
	queue:    queueSize{jobs: 50_000, tasks: 1_000_000, size: 512 * protocol.MiB},
	userHold: protocol.Duration(24 * time.Hour),
	election: 3 * time.Second,
}

const (
	maxKeyBytes   = 128
	maxCauseBytes = 500
	bodyTimeout   = 30 * time.Second
)

// callerRates holds a token bucket for each caller. Callers are users and enrolled hosts, so their number is bounded.
type callerRates struct {
	limits  *limits
	mutex   sync.Mutex
	buckets map[string]*rate.Limiter
}

func (r *callerRates) take(who string) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.buckets == nil {
		r.buckets = map[string]*rate.Limiter{}
	}
	if r.buckets[who] == nil {
		r.buckets[who] = rate.NewLimiter(r.limits.rate, r.limits.burst)
	}
	if r.buckets[who].Allow() {
		return nil
	}
	return protocol.TooMany.Errorf("%s is over the limit of %g requests a second; slow down", who, float64(r.limits.rate))
}

// buffer reads a request's body within the limits of size and time, and leaves it to be read again.
func (l *limits) bufferBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	limit := l.body
	if !needsToken(r) {
		limit = l.openBody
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
