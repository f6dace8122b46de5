package bmcsim

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"

	ipmibmc "github.com/bougou/go-ipmi/pkg/bmc"
	memory "github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/handlers"
	ipmiwire "github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/heporcloud/hepor/protocol"
)

// Completion codes, from table 5-2 of the IPMI 2.0 specification.
const (
	codeOK           types.CompletionCode = 0x00
	codeBusy         types.CompletionCode = 0xc0
	codeWrongLength  types.CompletionCode = 0xc7
	codeNotPresent   types.CompletionCode = 0xcb
	codeInvalidField types.CompletionCode = 0xcc
	codeWrongState   types.CompletionCode = 0xd5
)

const (
	lanChannel = 1
	userID     = 2
)

// IPMI is an emulated BMC that speaks IPMI 2.0 over UDP, with DCMI. go-ipmi's server does its sessions and its SDR
// repository.
type IPMI struct {
	*bmcState
	state  *ipmibmc.BMC
	conn   net.PacketConn
	server *server.Server
	served chan error
	limit  dcmiLimit
}

// ListenIPMI serves one system on a UDP address until Close. It takes only the given cipher suite, 3 or 17.
func ListenIPMI(address string, account Account, cipher int, system System) (*IPMI, error) {
	suite, known := map[int]types.CipherSuiteID{3: types.CipherSuiteID3, 17: types.CipherSuiteID17}[cipher]
	if !known {
		return nil, fmt.Errorf("emulate IPMI: cipher suite %d is not offered; choose 3 or 17", cipher)
	}
	storage := memory.New()
	info := ipmibmc.DeviceInfo{DeviceID: 0x20, FirmwareMajor: 1, IPMIVersion: 0x02, AdditionalDeviceSupport: 0x83}
	b := &IPMI{bmcState: newBMCState(account, []System{system}), served: make(chan error, 1)}
	b.state = ipmibmc.New(info, [16]byte([]byte(rand.Text())), storage,
		ipmibmc.WithCipherSuites([]types.CipherSuiteID{suite}), ipmibmc.WithV15Disabled())
	err := errors.Join(b.setPassword(account.Password), storeSensors(storage.Storage().SDR()))
	if err == nil {
		b.conn, err = new(net.ListenConfig).ListenPacket(context.Background(), "udp", address)
	}
	if err != nil {
		return nil, fmt.Errorf("emulate IPMI: %w", err)
	}
	b.server = server.NewServer(b.state, faultyConn{b.conn, b}, server.WithHandlerRegistry(b.commands()))
	go func() { b.served <- b.server.Serve(context.Background()); close(b.served) }()
	return b, nil
}

// Addr returns the address that the BMC listens on.
func (b *IPMI) Addr() net.Addr { return b.conn.LocalAddr() }

// Sessions returns how many sessions are open or being opened.
func (b *IPMI) Sessions() int { return b.state.Sessions.Count() }

// Close stops the BMC, and leaves its machine as it is.
func (b *IPMI) Close() error { return errors.Join(b.server.Close(), <-b.served) }

// SetFault sets or clears a fault. id is the system's, or empty.
func (b *IPMI) SetFault(id string, fault Fault, active bool) error {
	if err := b.bmcState.SetFault(id, fault, active); err != nil || fault != RefusePassword {
		return err
	}
	if active {
		return b.setPassword(rand.Text()[:ipmibmc.MaxPasswordLen])
	}
	return b.setPassword(b.account.Password)
}

func (b *IPMI) setPassword(password string) error {
	if len(password) > ipmibmc.MaxPasswordLen {
		return fmt.Errorf("a password has at most %d bytes", ipmibmc.MaxPasswordLen)
	}
	return b.state.Users.Upsert(userID, func(user *ipmibmc.User) error {
		user.Name, user.Enabled = b.account.Username, true
		user.SetPassword([]byte(password))
		user.ChannelAccess = map[uint8]ipmibmc.UserChannelAccess{
			lanChannel: {MaxPrivilege: ipmibmc.PrivilegeLevelAdministrator, Enabled: true},
		}
		return nil
	})
}

// faultyConn applies the faults that act on datagrams.
type faultyConn struct {
	net.PacketConn
	bmc *IPMI
}

func (c faultyConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		size, from, err := c.PacketConn.ReadFrom(buffer)
		if err != nil || !c.bmc.drops(buffer[:size]) {
			return size, from, err
		}
	}
}

func (b *IPMI) drops(datagram []byte) bool {
	if b.faults.has(Hang) {
		return true
	}
	const formatAt, formatRMCPPlus = 4, 0x06
	if len(datagram) <= formatAt || datagram[formatAt] != formatRMCPPlus {
		return false
	}
	id, _, _, _, _, ok := ipmiwire.ParseRMCPPlusHeader(datagram)
	if ok && id != 0 && (b.faults.has(Unauthorized) || b.faults.has(RefusePassword)) {
		_ = b.state.Sessions.Close(id) // It may be gone already.
		return true
	}
	return false
}

// command answers one IPMI request.
type command func(request []byte) ([]byte, types.CompletionCode)

func (b *IPMI) commands() *handlers.Registry {
	registry := handlers.NewRegistry()
	handlers.RegisterAppHandlers(registry)
	handlers.RegisterSessionHandlers(registry)
	handlers.RegisterStorageHandlers(registry)
	add := func(name types.Command, requestSize int, answer command) {
		registry.RegisterFunc(name,
			func(_ context.Context, _ *handlers.HandlerContext, request []byte) ([]byte, types.CompletionCode, error) {
				switch {
				case b.faults.has(Unavailable):
					return nil, codeBusy, nil
				case len(request) < requestSize:
					return nil, codeWrongLength, nil
				}
				response, code := answer(request)
				return response, code, nil
			})
	}
	add(types.CommandGetChassisStatus, 0, b.chassisStatus)
	add(types.CommandChassisControl, 1, b.chassisControl)
	add(types.CommandGetSensorReading, 1, b.sensorReading)
	add(types.CommandGetDCMIPowerReading, 1, b.powerReading)
	add(types.CommandGetDCMIPowerLimit, 1, b.powerLimit)
	add(types.CommandSetDCMIPowerLimit, 15, b.setPowerLimit)
	add(types.CommandActivateDCMIPowerLimit, 2, b.activatePowerLimit)
	return registry
}

// chassisStatus reports power during both transitions, as real hardware does.
func (b *IPMI) chassisStatus([]byte) ([]byte, types.CompletionCode) {
	if b.systems[0].power() == protocol.PowerOff {
		return []byte{0, 0, 0}, codeOK
	}
	return []byte{1, 0, 0}, codeOK
}

func (b *IPMI) chassisControl(request []byte) ([]byte, types.CompletionCode) {
	resets := map[byte]reset{0: resetForceOff, 1: resetOn, 5: resetGraceful}
	codes := map[outcome]types.CompletionCode{accepted: codeOK, notOffered: codeInvalidField, alreadyThere: codeWrongState}
	return nil, codes[b.systems[0].apply(resets[request[0]])]
}
