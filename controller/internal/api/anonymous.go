package api

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxSources bounds the buckets of a sourceRates, and the tokens of a validTokens.
	maxSources = 20_000
	// validFor is how long a valid token is exempt from the limit before it is looked up again.
	validFor = 10 * time.Second
)

// anonymousLimiter limits the rate of requests that have no valid credential. Those with one are never counted, so it
// needs no exception for forwarding followers, shared addresses or large fleets.
type anonymousLimiter struct {
	core   core.Core
	limits *limits

	valid validTokens
	// renewals counts the renewals that name an enrolled host and its machine, by address and host, because their key is
	// costly to check. refused counts all other requests without a credential, by address.
	refused, renewals sourceRates
}

// check refuses a request without a valid credential whose source has sent too many. It looks only at this
// controller's own state, before anything is forwarded, signed or asked of the other controllers.
func (a *anonymousLimiter) check(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == healthPath { // it costs no more than a refusal
		return nil
	}
	valid, renewing, err := a.checkCredential(w, r)
	source, now := sourceOf(r), time.Now()
	allowed := valid
	if !allowed && renewing != "" {
		allowed = a.renewals.take(source+" "+string(renewing), a.limits, now)
	}
	if !allowed {
		allowed = a.refused.take(source, a.limits, now)
	}
	if allowed {
		return err
	}
	// After a start the state is empty until there is a leader, so a valid credential may look unknown.
	if _, led := a.core.Leader(); !led {
		return protocol.Unavailable.Errorf("the cluster has no leader; a majority of its controllers must be up")
	}
	w.Header().Set("Retry-After", "1")
	return protocol.TooMany.Errorf(`%s is over the limit of %g requests a second without a valid token; `+
		`get one with "hepor login", or from an administrator`, source, float64(a.limits.anonymousRate))
}

// checkCredential reports whether a request has a valid token, join token or sign-in code. Otherwise, if it is a
// renewal that names an enrolled host and that host's machine, it returns the host.
func (a *anonymousLimiter) checkCredential(w http.ResponseWriter, r *http.Request,
) (valid bool, renewing protocol.HostName, err error) {
	now := time.Now()
	if needsToken(r) {
		secret := bearer(r)
		valid = a.valid.has(secret, now)
		if valid || secret == "" {
			return valid, "", nil
		}
		err = a.core.Peek(r.Context(), func(st *state.State) {
			caller, refused := auth.Identify(&st.Access, secret, now)
			valid = refused == nil && caller.Role != protocol.RoleNone
		})
		if valid {
			a.valid.add(secret)
		}
		return valid, "", err
	}
	var claim struct {
		protocol.JoinRequest
		signInRequest
	}
	text, err := a.limits.bufferBody(w, r)
	if err != nil || json.Unmarshal(text, &claim) != nil {
		return false, "", err // the route says what is wrong with the JSON
	}
	err = a.core.Peek(r.Context(), func(st *state.State) {
		switch host := st.Host(claim.Host); r.URL.Path {
		case protocol.JoinPath:
			valid = auth.Admit(&st.Access, auth.Secret(claim.Secret), now) == nil
		case sessionsPath:
			valid = st.Access.CheckLink(claim.Code.Hash(), state.At(0, now)) == nil
		case protocol.RenewPath:
			if host != nil && host.Identity != nil && host.Identity.Machine == claim.Machine {
				renewing = host.Name
			}
		}
	})
	return valid, renewing, err
}

// sourceOf returns the address that a request came from, or for IPv6 its network, in which a host may take any address.
func sourceOf(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // those without one share a bucket
	if address := peer.Addr().Unmap(); !address.Is6() {
		return address.String()
	}
	network, _ := peer.Addr().Prefix(64)
	return network.String()
}

// validTokens keeps the hashes of the tokens that were valid a moment ago.
type validTokens struct {
	mutex  sync.Mutex
	since  time.Time
	hashes map[string]bool
}

func (v *validTokens) has(secret auth.Secret, now time.Time) bool {
	hash := secret.Hash()
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if now.Sub(v.since) > validFor {
		v.since, v.hashes = now, map[string]bool{}
	}
	return v.hashes[hash]
}

func (v *validTokens) add(secret auth.Secret) {
	hash := secret.Hash()
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if len(v.hashes) < maxSources {
		v.hashes[hash] = true
	}
}

// sourceRates holds a bucket for each source that has lately used one. Sources beyond maxSources share one.
type sourceRates struct {
	mutex   sync.Mutex
	buckets map[string]*rate.Limiter
	swept   time.Time
}

func (r *sourceRates) take(source string, limits *limits, now time.Time) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.buckets == nil {
		r.buckets = map[string]*rate.Limiter{}
	}
	if now.Sub(r.swept) > time.Second {
		r.swept = now
		for other, bucket := range r.buckets {
			if bucket.TokensAt(now) >= float64(limits.anonymousBurst) {
				delete(r.buckets, other)
			}
		}
	}
	if r.buckets[source] == nil && len(r.buckets) >= maxSources {
		source = ""
	}
	if r.buckets[source] == nil {
		r.buckets[source] = rate.NewLimiter(limits.anonymousRate, limits.anonymousBurst)
	}
	return r.buckets[source].AllowN(now, 1)
}
