package bmcsim

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	sessionsPath   = root + "/SessionService/Sessions"
	maxSessions    = 8
	sessionTimeout = 30 * time.Minute
)

type session struct {
	token    string
	lastUsed time.Time
}

type sessionStore struct {
	mu     sync.Mutex
	opened int
	byID   map[string]*session
}

// open returns false if all sessions are taken.
func (s *sessionStore) open() (id, token string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	if len(s.byID) == maxSessions {
		return "", "", false
	}
	s.opened++
	id, token = strconv.Itoa(s.opened), rand.Text()
	s.byID[id] = &session{token: token, lastUsed: time.Now()}
	return id, token, true
}

// use returns the ID of the session with the given token.
func (s *sessionStore) use(token string) (id string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	for id, found := range s.byID {
		if found.token == token {
			found.lastUsed = time.Now()
			return id, true
		}
	}
	return "", false
}

func (s *sessionStore) close(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := s.byID[id]
	delete(s.byID, id)
	return found
}

func (s *sessionStore) ids() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	return slices.Sorted(maps.Keys(s.byID))
}

func (s *sessionStore) expire() {
	if s.byID == nil {
		s.byID = map[string]*session{}
	}
	maps.DeleteFunc(s.byID, func(_ string, old *session) bool { return time.Since(old.lastUsed) > sessionTimeout })
}

// Sessions returns how many sessions are open.
func (b *Redfish) Sessions() int { return len(b.sessions.ids()) }

func (b *Redfish) accepts(username, password string) bool {
	return b.account.accepts(username, password) && !b.faults.has(RefusePassword)
}

func (b *Redfish) authorized(r *http.Request) bool {
	if username, password, given := r.BasicAuth(); given {
		return b.accepts(username, password)
	}
	id, ok := b.sessions.use(r.Header.Get("X-Auth-Token"))
	if ok && (b.faults.has(Unauthorized) || b.faults.has(RefusePassword)) {
		b.sessions.close(id)
		return false
	}
	return ok
}

func refuse(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Redfish"`)
	fail(w, http.StatusUnauthorized, "NoValidSession", "Log in first.")
}

func (b *Redfish) logIn(w http.ResponseWriter, r *http.Request) {
	var login struct{ UserName, Password string }
	if !decode(w, r, &login) {
		return
	}
	if !b.accepts(login.UserName, login.Password) {
		refuse(w)
		return
	}
	id, token, ok := b.sessions.open()
	if !ok {
		fail(w, http.StatusServiceUnavailable, "SessionLimitExceeded", "All sessions are taken.")
		return
	}
	w.Header().Set("X-Auth-Token", token)
	w.Header().Set("Location", sessionsPath+"/"+id)
	reply(w, http.StatusCreated, b.sessionResource(id))
}

func (b *Redfish) logOut(w http.ResponseWriter, r *http.Request) {
	if b.sessions.close(r.PathValue("id")) {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	missing(w)
}

func (b *Redfish) getSessionService(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, resource(root+"/SessionService", "SessionService.v1_1_6", "SessionService", object{
		"ServiceEnabled": true, "SessionTimeout": sessionTimeout.Seconds(), "Sessions": ref(sessionsPath),
	}))
}

func (b *Redfish) getSessions(w http.ResponseWriter, _ *http.Request) {
	var members []string
	for _, id := range b.sessions.ids() {
		members = append(members, sessionsPath+"/"+id)
	}
	reply(w, http.StatusOK, collection(sessionsPath, "SessionCollection", members))
}

func (b *Redfish) getSession(w http.ResponseWriter, r *http.Request) {
	if id := r.PathValue("id"); slices.Contains(b.sessions.ids(), id) {
		reply(w, http.StatusOK, b.sessionResource(id))
		return
	}
	missing(w)
}

func (b *Redfish) sessionResource(id string) object {
	return resource(sessionsPath+"/"+id, "Session.v1_1_0", id, object{"UserName": b.account.Username})
}
