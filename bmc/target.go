package bmc

import (
	"cmp"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/bmc/internal/driver"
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
	kind   *driver.Kind
	config driver.Config
	login  login
}

// login is all that makes one connection to a BMC differ from another.
type login struct {
	credentials
	scheme, ca string
	pin        driver.Fingerprint
	cipher     int
}

type credentials struct{ username, password string }

func (t Target) parse() (endpoint, error) {
	u, err := parseURL(t.URL)
	if err != nil {
		return endpoint{}, err
	}
	kind, scheme := findScheme(u.Scheme)
	config := driver.Config{
		URL:      &url.URL{Scheme: scheme.Name, Host: u.Host},
		Address:  net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), scheme.Port)),
		Username: t.Username, Password: t.Password, Cipher: t.Cipher,
	}
	var systemErr, trustErr error
	config.System, systemErr = parseSystem(kind, strings.TrimRight(u.Path, "/"), strings.TrimSpace(t.System))
	config.Trust, trustErr = t.parseTrust()
	if err := cmp.Or(systemErr, t.checkLogin(kind, scheme), trustErr); err != nil {
		return endpoint{}, fmt.Errorf("BMC %v: %w", config.URL, err)
	}
	e := endpoint{kind: kind, config: config, login: login{
		credentials: credentials{t.Username, t.Password}, scheme: scheme.Name, ca: string(t.CA), cipher: t.Cipher,
	}}
	if config.Trust.Pin != nil {
		e.login.pin = *config.Trust.Pin
	}
	return e, nil
}

// parseURL accepts only a scheme that a driver has. Its errors never quote the URL, which may hold a password.
func parseURL(text string) (*url.URL, error) {
	if strings.Contains(text, "@") {
		return nil, errors.New("a BMC's URL may not hold credentials; give the user name and the password separately")
	}
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("a BMC's URL needs a scheme and a host, and takes no query; write " + URLForms(" or "))
	}
	if kind, _ := findScheme(u.Scheme); kind == nil {
		return nil, fmt.Errorf("%q is not a BMC's protocol; write %s", u.Scheme, URLForms(" or "))
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("the port in a BMC's URL must be between 1 and 65535")
	}
	return u, nil
}

func parseSystem(kind *driver.Kind, path, name string) (string, error) {
	switch {
	case kind.ParseSystem != nil:
		return kind.ParseSystem(path, name)
	case path != "":
		return "", fmt.Errorf("the %s driver takes no path; leave it out", kind.Name)
	case name != "" && !kind.ManySystems:
		return "", fmt.Errorf("a device of the %s driver has one system; leave its name out", kind.Name)
	}
	return name, nil
}

func (t Target) checkLogin(kind *driver.Kind, scheme driver.Scheme) error {
	switch {
	case t.Username == "" && t.Password != "":
		return errors.New("a password needs a user name")
	case !scheme.TLS && (t.Fingerprint != "" || len(t.CA) > 0):
		return errors.New("a fingerprint or CA needs an https:// URL")
	case !kind.Ciphers && t.Cipher != 0:
		return errors.New("a cipher suite needs an ipmi:// URL")
	case kind.CheckLogin != nil:
		return kind.CheckLogin(t.Username, t.Password, t.Cipher)
	}
	return nil
}

func (t Target) parseTrust() (driver.Trust, error) {
	var trust driver.Trust
	if t.Fingerprint != "" {
		// What openssl and browsers print is accepted as it is.
		digits := strings.NewReplacer("sha256", "", "sha-256", "", "fingerprint", "", "=", "", ":", "", " ", "").
			Replace(strings.ToLower(strings.TrimSpace(t.Fingerprint)))
		hash, err := hex.DecodeString(digits)
		if err != nil || len(hash) != len(driver.Fingerprint{}) {
			return trust, errors.New(`the fingerprint is not 64 hexadecimal digits; "hepor bmc probe" prints it`)
		}
		trust.Pin = (*driver.Fingerprint)(hash)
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
	if e.config.System == "" {
		return e.config.URL.String()
	}
	return fmt.Sprintf("system %q at %v", e.config.System, e.config.URL)
}
