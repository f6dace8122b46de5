package agent_test

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/guest"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// serveText answers HTTP requests, and returns its port and its count of connections.
func serveText(t *testing.T, address, text string) (port uint16, connections *atomic.Int32) {
	listener, connections := must(net.Listen("tcp", address)), new(atomic.Int32)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		},
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return netip.MustParseAddrPort(listener.Addr().String()).Port(), connections
}

// serveNames is a name server that gives every name one IPv4 address.
func serveNames(t *testing.T, address string, answer netip.Addr) {
	conn := must(net.ListenPacket("udp", address))
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buffer := make([]byte, 512); ; {
			n, client, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			reply := slices.Clone(buffer[:n])
			reply[2], reply[3] = 0x81, 0x80
			if typeA := reply[n-3] == 1; typeA {
				reply[7] = 1
				reply = slices.Concat(reply, []byte{0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4}, answer.AsSlice())
			}
			_, _ = conn.WriteTo(reply, client)
		}
	}()
}

func TestAGuestHasTheNetworkAndDNSButNotItsHostsLoopback(t *testing.T) {
	t.Parallel()
	// The guests are built first, since their packages cannot be fetched from within the test's network.
	guest.Linux(t)
	guest.ContainerHost(t)
	const lan, lan6 = "198.51.100.1", "2001:db8::1"
	if !testenv.OwnNetwork(t, lan, lan6) {
		return
	}
	serveNames(t, "127.0.0.53:53", netip.MustParseAddr(lan))
	serveText(t, lan+":80", strings.Repeat("x", 4<<20))
	serveText(t, "["+lan6+"]:80", "IPv6")
	opened, _ := serveText(t, "127.0.0.1:0", "opened")
	_, reached := serveText(t, "127.0.0.1:81", "private")
	_, reached6 := serveText(t, "[::1]:81", "private")
	script := fmt.Sprintf(`
		if [ -d /seed ]; then
			udhcpc -n -q -s /bin/true >/dev/null 2>&1 || echo no lease
			ip route add default via 10.0.2.2; mkdir -p /etc; echo nameserver 10.0.2.3 >/etc/resolv.conf
		fi
		until wget -q -O /dev/null 'http://[%s]/' 2>/dev/null; do sleep 0.2; done
		while :; do
			for host in 10.0.2.2 10.0.2.3 '[fec0::2]'; do timeout 1 wget -q -O - "http://$host:81/" 2>/dev/null & done
			wait
			echo "got $(wget -q -O - http://server.test/ | wc -c) $(timeout 3 wget -q -O - http://10.0.2.2:%d/ 2>/dev/null)."
		done`, lan6, opened)
	for _, platform := range []platformUnderTest{vmUnderTest, vmContainerUnderTest} {
		t.Run(string(platform.name), func(t *testing.T) {
			t.Parallel()
			a, spec := platform.host(t)
			b := running(t, func(m *machine) {
				m.config.GuestDir, m.config.GuestLoopbackPorts = a.config.GuestDir, []uint16{opened}
			})
			spec.Script = script
			id := a.place(spec)
			a.prints(id, "got 4194304 .")
			p := newPair(a, id, b, spec)
			p.begin()
			p.sent()
			output := p.finish().stdout
			b.prints(p.new, "got 4194304 opened.")
			if count := reached.Load() + reached6.Load(); count > 0 || strings.Contains(output, "opened") ||
				strings.Contains(output, "no lease") {
				t.Errorf("loopback had %d connections, and the guest printed %q", count, output)
			}
		})
	}
}

// listeningAt returns the addresses at which a TCP port is open, as the kernel writes them.
func listeningAt(port uint16) (addresses []string) {
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // A kernel may lack IPv6.
		for line := range strings.Lines(string(text)) {
			const listening = "0A"
			fields := strings.Fields(line)
			if address, found := strings.CutSuffix(fields[1], fmt.Sprintf(":%04X", port)); found && fields[3] == listening {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

// The hosts are not emulated, and reach their controller from 127.0.0.1.
func TestPortsOpenOnlyAtTheAddressThatDiscoveryGives(t *testing.T) {
	t.Parallel()
	for _, platform := range []platformUnderTest{containerUnderTest, vmUnderTest, platformsUnderTest[0]} {
		for configured, want := range map[string]struct{ address, kernel string }{
			"": {"127.0.0.1", "0100007F"}, "127.0.0.2": {"127.0.0.2", "0200007F"},
		} {
			t.Run(string(platform.name)+"/"+configured, func(t *testing.T) {
				t.Parallel()
				testenv.Root(t)
				testenv.Program(t, "busybox")
				spec, _ := platform.prepare(t)
				m := running(t, fakeSystem, func(m *machine) { m.config.PortAddress = configured })
				place := func(spec protocol.JobSpec) protocol.AttemptID {
					return m.placeAs(wire.SpecReply{Spec: spec, Account: "root", Root: true})
				}
				wantOnly := func(port uint16) {
					t.Helper()
					if got := listeningAt(port); !slices.Equal(got, []string{want.kernel}) {
						t.Errorf("port %d is open at %v, want only %s", port, got, want.kernel)
					}
				}
				if platform.name != protocol.Process {
					batch := withScript(spec, "sleep 600")
					batch.Ports = []protocol.Port{{Host: freePort(), Task: 8000}}
					m.pid(place(batch))
					wantOnly(batch.Ports[0].Host)
				}
				spec.Script = `mkdir -p site; echo hello >site/index.html; exec busybox httpd -f -h site -p $HEPOR_ADDRESS:$PORT`
				spec.Service = probed(protocol.HealthCheck{Kind: protocol.HealthHTTP, Path: "/", Failures: 100})
				spec.Service.Health.Timeout = protocol.Duration(2 * time.Second)
				address := m.awaitHealth(place(spec), protocol.Healthy, "")
				wantOnly(address.Port())
				if address.Addr().String() != want.address {
					t.Errorf("discovery gives %v", address)
				}
			})
		}
	}
}

func TestBadIsolationKeysAreRefused(t *testing.T) {
	t.Parallel()
	for key, edit := range map[string]func(*machine){
		"port_address":         func(m *machine) { m.config.PortAddress = "everywhere" },
		"guest_loopback_ports": func(m *machine) { m.config.GuestLoopbackPorts = []uint16{0} },
		"private_images":       func(m *machine) { m.config.PrivateImages = map[string][]string{"[": {"*"}} },
	} {
		text, err := newMachine(t, edit).command("run").CombinedOutput()
		if err == nil || !strings.Contains(string(text), key+": ") {
			t.Errorf("%s: got %v and %q", key, err, text)
		}
	}
}
