package simhost

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/internal/bmcsim"
	"github.com/heporcloud/hepor/simhost/internal/port"
)

const (
	bmcUser = "hepor"
	// chassisSlots is the number of microservers in one chassis.
	chassisSlots = 16
	ipmiCipher   = 17
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// bmc is one emulated BMC and the hosts behind it.
type bmc struct {
	name     string
	hosts    []*host
	setFault func(system string, fault bmcsim.Fault, active bool) error
	// faults holds what was injected, by host. A fault of the whole BMC is listed for each of its hosts.
	faults map[protocol.HostName]map[bmcsim.Fault]bool
}

func (s *Site) serveBMCs() error {
	var all []*bmc
	for i, h := range s.hosts {
		if h.BMC == fleet.WakeOnLAN || h.BMC == fleet.None {
			continue
		}
		if before := s.hosts[max(i-1, 0)]; h.BMC == fleet.Chassis && before.bmc != nil &&
			before.Facts.Model == h.Facts.Model && len(before.bmc.hosts) < chassisSlots {
			h.bmc = before.bmc
		} else {
			h.bmc = &bmc{name: string(h.Name), faults: map[protocol.HostName]map[bmcsim.Fault]bool{}}
			all = append(all, h.bmc)
		}
		h.bmc.hosts = append(h.bmc.hosts, h)
		h.bmc.faults[h.Name] = map[bmcsim.Fault]bool{}
	}
	for _, b := range all {
		serve := s.serveRedfish
		if b.hosts[0].BMC == fleet.IPMI {
			serve = s.serveIPMI
		}
		number, err := port.Claim(s.record.Ports[b.name], func(number uint16) error { return serve(b, number) })
		if err != nil {
			return fmt.Errorf("start the BMC of %s: %w", b.name, err)
		}
		s.record.Ports[b.name] = number
	}
	return nil
}

func (s *Site) account() bmcsim.Account {
	return bmcsim.Account{Username: bmcUser, Password: s.record.Password}
}

func (s *Site) url(scheme string, number uint16) string {
	return scheme + "://" + net.JoinHostPort(s.config.Advertise, strconv.Itoa(int(number)))
}

func (s *Site) serveRedfish(b *bmc, number uint16) error {
	tlsConfig, err := s.record.tlsConfig()
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", netip.AddrPortFrom(s.config.Listen, number).String(), tlsConfig)
	if err != nil {
		return err
	}
	fingerprint := sha256.Sum256(s.record.Certificate)
	var systems []bmcsim.System
	for _, h := range b.hosts {
		systems = append(systems, bmcsim.System{ID: string(h.Name), Machine: h.machine})
		h.control = protocol.PowerControl{
			Driver: protocol.Redfish, URL: s.url("https", number), System: string(h.Name),
			Username: bmcUser, Fingerprint: hex.EncodeToString(fingerprint[:]),
		}
	}
	service := bmcsim.NewRackServer(s.account(), systems[0])
	if b.hosts[0].BMC == fleet.Chassis {
		service = bmcsim.NewChassis(s.account(), systems)
	}
	b.setFault = service.SetFault
	s.serve(listener, service)
	return nil
}

// serve answers requests until the site closes.
func (s *Site) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 30 * time.Second,
		ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelDebug),
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // It returns only once it is closed.
	s.closers = append(s.closers, func() error {
		defer serving.Wait()
		return server.Close()
	})
}

func (s *Site) serveIPMI(b *bmc, number uint16) error {
	h := b.hosts[0]
	service, err := bmcsim.ListenIPMI(netip.AddrPortFrom(s.config.Listen, number).String(), s.account(), ipmiCipher,
		bmcsim.System{ID: string(h.Name), Machine: h.machine})
	if err != nil {
		return err
	}
	h.control = protocol.PowerControl{
		Driver: protocol.IPMI, URL: s.url("ipmi", number), Username: bmcUser, Cipher: ipmiCipher,
	}
	b.setFault = service.SetFault
	s.closers = append(s.closers, service.Close)
	return nil
}
