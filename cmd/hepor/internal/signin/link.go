// Package signin makes the links that sign a browser in to the dashboard. It sends a link's code nowhere itself.
package signin

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

const probeTimeout = 3 * time.Second

// Link is a sign-in link, as "hepor dashboard" reports it.
type Link struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
	// Fingerprint is the SHA-256 of the certificate of which a browser will warn, if there is one.
	Fingerprint string `json:"certificate_sha256,omitempty"`
}

// WarnOfCertificate tells the user to expect the browser's warning, if there will be one.
func (l Link) WarnOfCertificate(cmd *cobra.Command) {
	if l.Fingerprint != "" {
		console.Progress(cmd, "your browser will warn, since it does not know the cluster's CA; go on only if it shows this "+
			"SHA-256 for the certificate: %s", l.Fingerprint)
	}
}

// NewLink makes a link for the client's user. It leads to via if that is set, else to the address that the
// administrator has configured, else to the first controller that can be reached.
func NewLink(ctx context.Context, c *client.Client, ca, via string) (Link, error) {
	made, err := c.SignInLink(ctx)
	if err != nil {
		return Link{}, err
	}
	link, origin := Link{Expires: made.Expires}, strings.TrimSuffix(made.URL, "/")
	switch host, port, _ := net.SplitHostPort(via); {
	case host == "localhost": // a browser would try ::1 first, where somebody else may listen
		origin = "http://127.0.0.1:" + port
	case isLoopback(host):
		origin = "http://" + via
	case via != "":
		origin = "https://" + via
	case origin == "":
		origin, link.Fingerprint, err = reachableController(ctx, c.Addresses(), ca)
		if err != nil {
			return Link{}, err
		}
	}
	link.URL = origin + "/#/sign-in/" + made.Code
	return link, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback()
}

// reachableController returns the origin of the first address that proves to be a controller. This must be checked
// here, since a browser tries no other address and gives the link's code to whoever listens. If the browser will get
// the cluster's own certificate there, the certificate's SHA-256 is returned too.
func reachableController(ctx context.Context, addresses []string, ca string) (origin, fingerprint string, err error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	verified := &tls.Config{RootCAs: roots, ServerName: protocol.ServerName}
	for _, address := range addresses {
		var reached string
		reached, _, err = handshake(ctx, address, verified)
		if err != nil {
			continue
		}
		if host, _, _ := net.SplitHostPort(reached); isLoopback(host) && servesPlainHTTP(ctx, reached) {
			return "http://" + reached, "", nil
		}
		// Nothing is sent, and the certificate is checked below.
		if _, shown, err := handshake(ctx, address, &tls.Config{InsecureSkipVerify: true}); err == nil {
			if _, err := shown.Verify(x509.VerifyOptions{Roots: roots, DNSName: protocol.ServerName}); err == nil {
				fingerprint = fmt.Sprintf("%x", sha256.Sum256(shown.Raw))
			}
		}
		return "https://" + address, fingerprint, nil
	}
	return "", "", fmt.Errorf("find a controller for the browser: %w", err)
}

// handshake returns the IP address and port that a name led to, and the certificate that was shown there.
func handshake(ctx context.Context, address string, config *tls.Config) (string, *x509.Certificate, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: probeTimeout}, Config: config}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return "", nil, err
	}
	defer conn.Close()
	return conn.RemoteAddr().String(), conn.(*tls.Conn).ConnectionState().PeerCertificates[0], nil
}

// servesPlainHTTP reports whether an address answers without TLS. A controller does so only for its own machine, and
// not through a forwarded port. The probe sends no secret.
func servesPlainHTTP(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/", http.NoBody)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
