package bmcsim_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/internal/bmcsim"
)

var account = bmcsim.Account{Username: "admin", Password: "s3cret-word"}

// machine stays in a transition until the test ends it.
type machine struct {
	mu     sync.Mutex
	status bmcsim.Status
}

func newMachine() *machine {
	return &machine{status: bmcsim.Status{Power: protocol.PowerOff, Watts: 137, Temperature: 54, Fan: 0.25}}
}

func (m *machine) Status() bmcsim.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status
}

func (m *machine) set(power protocol.Power) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Power = power
}

func (m *machine) On() {
	if m.Status().Power == protocol.PowerOff {
		m.set(protocol.PowerBooting)
	}
}

func (m *machine) Shutdown() { m.set(protocol.PowerStopping) }
func (m *machine) ForceOff() { m.set(protocol.PowerOff) }

func (m *machine) SetCap(limit protocol.Watts) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Cap = limit
}

func (m *machine) expect(t *testing.T, want protocol.Power) {
	t.Helper()
	if got := m.Status().Power; got != want {
		t.Fatalf("the machine is %s, want %s", got, want)
	}
}

// rig is a machine behind an emulated BMC.
type rig struct {
	*machine
	target bmc.Target
	bmc    interface {
		SetFault(id string, fault bmcsim.Fault, active bool) error
		Sessions() int
	}
}

func (r rig) fault(t *testing.T, fault bmcsim.Fault, active bool) {
	t.Helper()
	must(t, r.bmc.SetFault(r.target.System, fault, active))
}

func serve(t *testing.T, handler http.Handler, system string) bmc.Target {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return bmc.Target{URL: server.URL, System: system, Username: account.Username, Password: account.Password}
}

func rackRig(t *testing.T) rig {
	t.Helper()
	m := newMachine()
	b := bmcsim.NewRackServer(account, bmcsim.System{ID: "rack-1", Machine: m})
	return rig{m, serve(t, b, "rack-1"), b}
}

func newChassis() (*bmcsim.Redfish, []*machine) {
	machines := []*machine{newMachine(), newMachine(), newMachine()}
	return bmcsim.NewChassis(account, []bmcsim.System{
		{ID: "arm-1", Machine: machines[0]}, {ID: "arm-2", Machine: machines[1]}, {ID: "arm-3", Machine: machines[2]},
	}), machines
}

func chassisRig(t *testing.T) rig {
	t.Helper()
	b, machines := newChassis()
	return rig{machines[1], serve(t, b, "arm-2"), b}
}

func ipmiRig(t *testing.T, cipher int) rig {
	t.Helper()
	m := newMachine()
	b, err := bmcsim.ListenIPMI("127.0.0.1:0", account, cipher, bmcsim.System{ID: "old-1", Machine: m})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	target := bmc.Target{URL: "ipmi://" + b.Addr().String(), Username: account.Username, Password: account.Password}
	return rig{m, target, b}
}

func onEveryBMC(t *testing.T, test func(*testing.T, rig)) {
	t.Helper()
	t.Parallel()
	for name, newRig := range map[string]func(*testing.T) rig{
		"rack": rackRig, "chassis": chassisRig, "ipmi": func(t *testing.T) rig { t.Helper(); return ipmiRig(t, 17) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t))
		})
	}
}

func newPool(t *testing.T, options bmc.Options) *bmc.Pool {
	t.Helper()
	pool := bmc.NewPool(options)
	t.Cleanup(func() { _ = pool.Close() }) // A test may leave the BMC faulty.
	return pool
}

func hostOf(t *testing.T, pool *bmc.Pool, target bmc.Target) *bmc.Host {
	t.Helper()
	host, err := pool.Host(target)
	must(t, err)
	return host
}

func (r rig) open(t *testing.T) *bmc.Host {
	t.Helper()
	return hostOf(t, newPool(t, bmc.Options{}), r.target)
}

func read(t *testing.T, host *bmc.Host) bmc.Reading {
	t.Helper()
	reading, err := host.Read(t.Context())
	must(t, err)
	return reading
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
