package bmc

import (
	"cmp"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/bmc/internal/ipmi"
	"github.com/heporcloud/hepor/bmc/internal/redfish"
)

// Target names one system behind a BMC, and says how to log in.
type Target struct {
	// URL is https://HOST[:PORT] or redfish://HOST[:PORT] for Redfish over TLS, http://HOST[:PORT] for Redfish in the
	// clear, or ipmi://HOST[:PORT]. A Redfish URL may end in a system's path, which then stands for System.
	URL string
	// System is the ID of a Redfish system, or else its path, name, host name, serial number or UUID. It may be empty if
	// the BMC has only one system that can be reset.
	System             string
	Username, Password string
	// Fingerprint pins the BMC's certificate by its SHA-256 hash, in hexadecimal, with or without colons.
	Fingerprint string
	// CA holds the PEM certificates to trust in place of the system's. A Fingerprint overrides it.
	CA []byte
	// Cipher is the IPMI cipher suite, 17 or 3. Zero means to try those two, never suite 0.
	Cipher int
}

// String names the target without its credentials.
func (t Target) String() string {
	parsed, err := t.parse()
	if err != nil {
		return "an invalid BMC target"
	}
	return parsed.String()
}

// Validate reports what is wrong with t, without contacting the BMC.
func (t Target) Validate() error {
	_, err := t.parse()
	return err
}

// endpoint is a target that has been checked.
type endpoint struct {
	// origin has the scheme http, https or ipmi, and a host.
	origin url.URL
	// address is the host and port, however the URL spelt them.
	address string
	system  string
	login   login
	trust   redfish.Trust
}

// login is all that makes one connection to a BMC differ from another.
type login struct {
	credentials
	scheme, ca string
	pin        redfish.Fingerprint
	cipher     int
}

type credentials struct{ username, password string }

const urlForms = "write https://HOST for Redfish or ipmi://HOST for IPMI"

var defaultPorts = map[string]string{"https": "443", "http": "80", "ipmi": "623"}

func (t Target) parse() (endpoint, error) {
	u, err := parseURL(t.URL)
	if err != nil {
		return endpoint{}, err
	}
	e := endpoint{
		origin:  url.URL{Scheme: u.Scheme, Host: u.Host},
		address: net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme])),
		system:  strings.TrimSpace(t.System),
		login: login{
			credentials: credentials{t.Username, t.Password}, scheme: u.Scheme, ca: string(t.CA), cipher: t.Cipher,
		},
	}
	if err := cmp.Or(e.takePath(u.Path), t.checkLogin(u.Scheme)); err != nil {
		return endpoint{}, fmt.Errorf("BMC %v: %w", &e.origin, err)
	}
	if e.trust, err = t.parseTrust(); err != nil {
		return endpoint{}, fmt.Errorf("BMC %v: %w", &e.origin, err)
	}
	if e.trust.Pin != nil {
		e.login.pin = *e.trust.Pin
	}
	return e, nil
}

// parseURL quotes nothing of a URL that it rejects, since that may hold a password.
func parseURL(text string) (*url.URL, error) {
	if strings.Contains(text, "@") {
		return nil, errors.New("a BMC's URL may not hold credentials; give the user name and the password separately")
	}
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("a BMC's URL needs a scheme and a host, and takes no query; " + urlForms)
	}
	if u.Scheme == "redfish" {
		u.Scheme = "https"
	}
	if defaultPorts[u.Scheme] == "" {
		return nil, fmt.Errorf("%q is not a BMC's protocol; %s", u.Scheme, urlForms)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("the port in a BMC's URL must be between 1 and 65535")
	}
	return u, nil
}

func (e *endpoint) takePath(path string) error {
	path = strings.TrimRight(path, "/")
	id, isSystem := strings.CutPrefix(path, "/redfish/v1/Systems/")
	switch isIPMI := e.origin.Scheme == "ipmi"; {
	case isIPMI && (path != "" || e.system != "" && e.system != ipmi.SystemID):
		return errors.New("an IPMI BMC has one system, so it takes neither a path nor a system's name")
	case isSystem && e.system == "":
		e.system = path
	case isSystem && e.system != id && e.system != path:
		return fmt.Errorf("the URL names system %q, not %q; name it once", id, e.system)
	case !isSystem && !slices.Contains([]string{"", "/redfish", "/redfish/v1", "/redfish/v1/Systems"}, path):
		return errors.New("the URL's path is neither /redfish/v1 nor a system's; leave it out")
	}
	return nil
}

func (t Target) checkLogin(scheme string) error {
	switch {
	case t.Username == "" && t.Password != "":
		return errors.New("a password needs a user name")
	case scheme != "https" && (t.Fingerprint != "" || len(t.CA) > 0):
		return errors.New("a fingerprint or CA needs an https:// URL")
	case scheme == "ipmi":
		return ipmi.CheckLogin(t.Username, t.Password, t.Cipher)
	case t.Cipher != 0:
		return errors.New("a cipher suite needs an ipmi:// URL")
	}
	return nil
}

func (t Target) parseTrust() (redfish.Trust, error) {
	var trust redfish.Trust
	if t.Fingerprint != "" {
		// What openssl and browsers print is accepted as it is.
		digits := strings.NewReplacer("sha256", "", "sha-256", "", "fingerprint", "", "=", "", ":", "", " ", "").
			Replace(strings.ToLower(strings.TrimSpace(t.Fingerprint)))
		hash, err := hex.DecodeString(digits)
		if err != nil || len(hash) != len(redfish.Fingerprint{}) {
			return trust, errors.New(`the fingerprint is not 64 hexadecimal digits; "hepor bmc probe" prints it`)
		}
		trust.Pin = (*redfish.Fingerprint)(hash)
	}
	if len(t.CA) > 0 {
		trust.Roots = x509.NewCertPool()
		if !trust.Roots.AppendCertsFromPEM(t.CA) {
			return trust, errors.New("the CA holds no certificate in PEM form")
		}
	}
	return trust, nil
}

func (e endpoint) String() string {
	if e.system == "" {
		return e.origin.String()
	}
	return fmt.Sprintf("system %q at %v", e.system, &e.origin)
}

// newDriver is where a protocol is registered.
func (e endpoint) newDriver(timeout time.Duration) driver.Driver {
	if e.origin.Scheme == "ipmi" {
		return e.newIPMI(timeout)
	}
	return e.newRedfish(timeout)
}

func (e endpoint) newRedfish(timeout time.Duration) *redfish.Driver {
	return redfish.New(redfish.Config{
		URL: &e.origin, Username: e.login.username, Password: e.login.password, Trust: e.trust, Timeout: timeout,
	})
}

func (e endpoint) newIPMI(timeout time.Duration) *ipmi.Driver {
	return ipmi.New(ipmi.Config{
		Address: e.address, Username: e.login.username, Password: e.login.password, Cipher: e.login.cipher,
		Timeout: timeout,
	})
}
