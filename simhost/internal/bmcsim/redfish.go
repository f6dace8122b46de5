package bmcsim

import (
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"
)

const (
	root       = "/redfish/v1"
	maxRequest = 64 << 10
	hangPoll   = 20 * time.Millisecond
)

// Redfish is an emulated BMC that speaks Redfish.
type Redfish struct {
	*bmcState
	// modular is set for a microserver chassis, and clear for a rack server.
	modular  bool
	mux      *http.ServeMux
	sessions sessionStore
	listings atomic.Int64
}

// NewRackServer returns the BMC of a rack server, which has the older Power and Thermal resources.
func NewRackServer(account Account, system System) *Redfish {
	b := newRedfish(account, []System{system})
	b.handleChassis("GET", "/Power", b.getPower)
	b.handleChassis("PATCH", "/Power", b.patchPower)
	b.handleChassis("GET", "/Thermal", b.getThermal)
	return b
}

// NewChassis returns the BMC of a microserver chassis. Each system sits in a sled of its own, which has the newer
// EnvironmentMetrics and Sensors resources, and lists its reset types in an ActionInfo.
func NewChassis(account Account, systems []System) *Redfish {
	b := newRedfish(account, systems)
	b.modular = true
	b.handle("GET /Chassis/"+enclosureID, b.getEnclosure)
	b.handleSystem("GET", "/ResetActionInfo", b.getResetInfo)
	b.handleChassis("GET", "/EnvironmentMetrics", b.getMetrics)
	b.handleChassis("PATCH", "/EnvironmentMetrics", b.patchMetrics)
	b.handleChassis("GET", "/Sensors", b.getSensors)
	b.handleChassis("GET", "/Sensors/{sensor}", b.getSensor)
	return b
}

func newRedfish(account Account, systems []System) *Redfish {
	b := &Redfish{bmcState: newBMCState(account, systems), mux: http.NewServeMux()}
	b.mux.HandleFunc("GET /redfish", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"v1": root + "/"})
	})
	b.mux.HandleFunc("GET "+root, b.getRoot)
	b.mux.HandleFunc("POST "+sessionsPath, b.logIn)
	b.handle("GET /SessionService", b.getSessionService)
	b.handle("GET /SessionService/Sessions", b.getSessions)
	b.handle("GET /SessionService/Sessions/{id}", b.getSession)
	b.handle("DELETE /SessionService/Sessions/{id}", b.logOut)
	b.handle("GET /Systems", b.getSystems)
	b.handle("GET /Systems/"+gpuBoardID, b.getGPUBoard)
	b.handleSystem("GET", "", b.getSystem)
	b.handleSystem("POST", resetPath, b.postReset)
	b.handle("GET /Chassis", b.getAllChassis)
	b.handleChassis("GET", "", b.getChassis)
	return b
}

// handle adds a route below the service root, which needs a login.
func (b *Redfish) handle(route string, handler http.HandlerFunc) {
	b.mux.HandleFunc(strings.Replace(route, " ", " "+root, 1), func(w http.ResponseWriter, r *http.Request) {
		if b.authorized(r) {
			handler(w, r)
			return
		}
		refuse(w)
	})
}

type systemHandler func(http.ResponseWriter, *http.Request, *system)

func (b *Redfish) handleSystem(method, suffix string, handler systemHandler) {
	b.handle(method+" /Systems/{id}"+suffix, b.withSystem(handler))
}

// handleChassis adds a route below the chassis of each system, which has that system's ID.
func (b *Redfish) handleChassis(method, suffix string, handler systemHandler) {
	b.handle(method+" /Chassis/{id}"+suffix, b.withSystem(handler))
}

func (b *Redfish) withSystem(handler systemHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s := b.system(r.PathValue("id")); s != nil {
			handler(w, r, s)
			return
		}
		missing(w)
	}
}

func (b *Redfish) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxRequest)
	switch {
	case b.faults.has(Hang):
		b.hang(r)
		fallthrough // A request that was held is never carried out late.
	case b.faults.has(Unavailable):
		w.Header().Set("Retry-After", "1")
		fail(w, http.StatusServiceUnavailable, "ServiceTemporarilyUnavailable", "Try again later.")
	default:
		trimmed := r.Clone(r.Context())
		trimmed.URL.Path = path.Clean(r.URL.Path) // Clients differ on trailing slashes.
		b.mux.ServeHTTP(w, trimmed)
	}
}

// hang returns when the client gives up or the fault is cleared.
func (b *Redfish) hang(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // Only then does net/http notice that the client has left.
	tick := time.NewTicker(hangPoll)
	defer tick.Stop()
	for b.faults.has(Hang) && r.Context().Err() == nil {
		<-tick.C
	}
}

func (b *Redfish) getRoot(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, resource(root, "ServiceRoot.v1_5_0", "RootService", object{
		"RedfishVersion": map[bool]string{false: "1.6.0", true: "1.17.0"}[b.modular],
		"Vendor":         vendor,
		"Systems":        ref(root + "/Systems"),
		"Chassis":        ref(root + "/Chassis"),
		"SessionService": ref(root + "/SessionService"),
		"Links":          object{"Sessions": ref(sessionsPath)},
	}))
}

// object is a JSON object on its way out.
type object map[string]any

func ref(uri string) object { return object{"@odata.id": uri} }

func refs(uris []string) []object {
	all := []object{}
	for _, uri := range uris {
		all = append(all, ref(uri))
	}
	return all
}

// resource adds to properties what every resource has. schema is a name and a version, such as Power.v1_5_0.
func resource(uri, schema, id string, properties object) object {
	name, _, _ := strings.Cut(schema, ".")
	properties["@odata.id"], properties["@odata.type"] = uri, "#"+schema+"."+name
	properties["Id"], properties["Name"] = id, id
	return properties
}

func collection(uri, schema string, members []string) object {
	return object{
		"@odata.id": uri, "@odata.type": "#" + schema + "." + schema, "Name": schema,
		"Members": refs(members), "Members@odata.count": len(members),
	}
}

func healthy() object { return object{"State": "Enabled", "Health": "OK"} }

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("OData-Version", "4.0")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has left.
}

// fail answers with a message of Redfish's Base registry.
func fail(w http.ResponseWriter, status int, messageID, message string) {
	messageID = "Base.1.8." + messageID
	reply(w, status, object{"error": object{
		"code": messageID, "message": message,
		"@Message.ExtendedInfo": []object{{"MessageId": messageID, "Message": message}},
	}})
}

func missing(w http.ResponseWriter) {
	fail(w, http.StatusNotFound, "ResourceMissingAtURI", "There is no such resource.")
}

// decode reads a request's body, and answers the request itself if that is malformed.
func decode[T any](w http.ResponseWriter, r *http.Request, into *T) bool {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		fail(w, http.StatusBadRequest, "MalformedJSON", "The body is not the JSON that this resource takes.")
		return false
	}
	return true
}
