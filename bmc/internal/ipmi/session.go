package ipmi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/heporcloud/hepor/bmc/internal/driver"
)

const (
	maxUsername = 16
	maxPassword = 20
	// sends is how often a datagram is sent before the BMC counts as silent.
	sends   = 3
	maxWait = 2 * time.Second
	// idleLimit is under the 60 s after which BMCs drop a session without telling.
	idleLimit = 45 * time.Second
)

// ciphers holds the suites that authenticate and encrypt, best first.
var ciphers = []int{17, 3}

// authCapabilitiesRequest is Get Channel Authentication Capabilities outside a session, in IPMI 1.5 framing: the one
// request that every BMC answers to anybody. go-ipmi sends it only as part of Connect.
var authCapabilitiesRequest = []byte{
	0x06, 0x00, 0xff, 0x07, // RMCP, class IPMI
	0, 0, 0, 0, 0, 0, 0, 0, 0, 9, // no authentication, sequence or session; 9 bytes follow
	0x20, 0x18, 0xc8, 0x81, 0x00, 0x38, // to the BMC, from a remote console: the command
	0x8e, 0x03, 0xb6, // this channel with IPMI 2.0 data, as an operator; checksum
}

var errCipher = errors.New("the BMC does not take the cipher suite")

// CheckLogin reports why IPMI cannot log in with these. A cipher of 0 stands for any safe one.
func CheckLogin(username, password string, cipher int) error {
	switch {
	case len(username) > maxUsername:
		return fmt.Errorf("an IPMI user name has at most %d bytes", maxUsername)
	case len(password) > maxPassword:
		return fmt.Errorf("an IPMI password has at most %d bytes", maxPassword)
	case cipher != 0 && !slices.Contains(ciphers, cipher):
		return fmt.Errorf("cipher suite %d is not supported; use 17 or 3, or leave it out", cipher)
	}
	return nil
}

// do runs work in the session. A BMC ignores requests in a session that it has dropped, so after a timeout in an
// existing session do logs in again and repeats work once.
func (d *Driver) do(ctx context.Context, work func(*client.Client) error) error {
	if time.Since(d.lastUsed) > idleLimit {
		_ = d.Close(ctx) // It has probably expired.
	}
	for {
		fresh := d.client == nil
		if fresh {
			if err := d.logIn(ctx); err != nil {
				return err
			}
		}
		err := work(d.client)
		d.lastUsed = time.Now()
		if err == nil || answered(err) {
			return err
		}
		if ctx.Err() != nil {
			return unreachable(err)
		}
		_ = d.Close(ctx)
		if fresh {
			return unreachable(err)
		}
	}
}

// Close ends the session.
func (d *Driver) Close(ctx context.Context) error {
	if d.client == nil {
		return nil
	}
	closing := d.client
	d.client = nil
	if err := closing.WithRetry(0).Close(ctx); err != nil && !answered(err) {
		return unreachable(err)
	}
	return nil
}

// Ping checks that a BMC answers, without logging in.
func (d *Driver) Ping(ctx context.Context) error {
	host, port, err := d.resolve(ctx)
	if err != nil {
		return err
	}
	socket := client.NewUDPClient(host, port).SetTimeout(d.wait())
	defer socket.Close()
	for range sends {
		_, err = socket.Exchange(ctx, bytes.NewReader(authCapabilitiesRequest))
		if err == nil {
			return nil
		}
	}
	return unreachable(err)
}

func (d *Driver) wait() time.Duration { return min(d.config.Timeout/sends, maxWait) }

// resolve does under a deadline what go-ipmi would do without one.
func (d *Driver) resolve(ctx context.Context) (host string, port int, err error) {
	conn, err := (&net.Dialer{Timeout: d.config.Timeout}).DialContext(ctx, "udp", d.config.Address)
	if err != nil {
		return "", 0, unreachable(err)
	}
	defer conn.Close()
	remote := conn.RemoteAddr().String()
	parsed, err := netip.ParseAddrPort(remote)
	return remote[:strings.LastIndex(remote, ":")], int(parsed.Port()), err // go-ipmi needs IPv6 in brackets.
}

func (d *Driver) logIn(ctx context.Context) error {
	if d.config.Username == "" {
		return driver.Refused("")
	}
	if err := d.Ping(ctx); err != nil {
		return err
	}
	candidates := ciphers
	switch {
	case d.config.Cipher != 0:
		candidates = []int{d.config.Cipher}
	case d.cipher == ciphers[1]:
		candidates = []int{ciphers[1], ciphers[0]} // The other is still tried, in case the firmware has changed.
	}
	silent := true
	for _, cipher := range candidates {
		err := d.open(ctx, cipher)
		if !errors.Is(err, errCipher) {
			return err
		}
		silent = silent && !answered(err)
	}
	if silent {
		return fmt.Errorf("%w: it opens no IPMI 2.0 session with cipher suite %v", driver.ErrUnreachable, candidates)
	}
	return fmt.Errorf("%w: the BMC takes no cipher suite of %v; enable 17 or 3 on it", driver.ErrUnsupported, candidates)
}

// open does the steps of go-ipmi's Connect, which would hide why they failed and start sending requests of its own.
func (d *Driver) open(ctx context.Context, cipher int) error {
	host, port, err := d.resolve(ctx)
	if err != nil {
		return err
	}
	c, err := client.NewClient(host, port, d.config.Username, d.config.Password)
	if err != nil {
		return err
	}
	suite := types.CipherSuiteID(cipher) //nolint:gosec // 17 or 3
	c.WithCipherSuiteID(suite).WithTimeout(d.wait()).WithRetry(sends - 1).
		WithMaxPrivilegeLevel(types.PrivilegeLevelOperator)
	if err = propose(ctx, c, suite); err == nil {
		// A login that the caller abandoned would leave a session that nobody can close.
		err = d.authenticate(context.WithoutCancel(ctx), c)
	}
	if err != nil {
		ended, end := context.WithCancel(ctx)
		end()
		_ = c.Close(ended) // frees the socket without sending anything
		return err
	}
	d.client, d.cipher = c, cipher
	return nil
}

// propose returns errCipher for silence too, which is how some BMCs decline a suite.
func propose(ctx context.Context, c *client.Client, suite types.CipherSuiteID) error {
	offer, err := c.OpenSession(ctx)
	if err != nil {
		if ctx.Err() != nil || isStatus(err, types.RmcpStatusCodeNoResToCreateSess) {
			return unreachable(err)
		}
		return fmt.Errorf("%w: %w", errCipher, err)
	}
	auth, integrity, crypt, _ := types.GetCipherSuiteAlgorithms(suite)
	if types.AuthAlg(offer.AuthAlg) != auth || types.IntegrityAlg(offer.IntegrityAlg) != integrity ||
		types.CryptAlg(offer.CryptAlg) != crypt {
		return fmt.Errorf("%w: %w", errCipher, types.NewRmcpStatusError(types.RmcpStatusCodeNoCipherSuiteMatch))
	}
	return nil
}

func (d *Driver) authenticate(ctx context.Context, c *client.Client) error {
	_, err := c.RAKPMessage1(ctx)
	if err == nil {
		_, err = c.RAKPMessage3(ctx)
	}
	if err == nil {
		_, err = c.SetSessionPrivilegeLevel(ctx, types.PrivilegeLevelOperator)
	}
	_, denied := types.IsResponseError(err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, client.ErrRAKPAuthentication),
		isStatus(err, types.RmcpStatusCodeUnauthorizedName, types.RmcpStatusCodeInvalidIntegrityCheckValue):
		return driver.Refused(d.config.Username)
	case denied, isStatus(err, types.RmcpStatusCodeInvalidRole, types.RmcpStatusCodeUnauthorizedRoleOfPriLevel):
		return fmt.Errorf("%w for %q as an operator; give the account that privilege", driver.ErrRefused, d.config.Username)
	default:
		return unreachable(err)
	}
}

func isStatus(err error, codes ...types.RmcpStatusCode) bool {
	status, ok := errors.AsType[*types.RmcpStatusError](err)
	return ok && slices.Contains(codes, status.StatusCode())
}

func isCode(err error, codes ...types.CompletionCode) bool {
	response, ok := types.IsResponseError(err)
	return ok && slices.Contains(codes, response.CompletionCode())
}

// answered reports whether err is the BMC's own answer, as opposed to its silence.
func answered(err error) bool {
	_, isResponse := types.IsResponseError(err)
	_, isStatus := errors.AsType[*types.RmcpStatusError](err)
	return isResponse || isStatus
}

func unreachable(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok && !failure.Timeout() {
		return fmt.Errorf("%w: %w", driver.ErrUnreachable, failure)
	}
	if answered(err) {
		return fmt.Errorf("%w: %w", driver.ErrUnreachable, err)
	}
	return fmt.Errorf("%w: it did not answer in time; check that IPMI over LAN is enabled", driver.ErrUnreachable)
}
