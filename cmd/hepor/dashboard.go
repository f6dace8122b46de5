package main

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
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupCluster, "dashboard", newDashboardCommand) }

const probePatience = 3 * time.Second

// dashboardLink is what "hepor dashboard" reports.
type dashboardLink struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
	// Fingerprint is the SHA-256 of the certificate of which a browser will warn, if there is one.
	Fingerprint string `json:"certificate_sha256,omitempty"`
}

func (l dashboardLink) forewarn(cmd *cobra.Command) {
	if l.Fingerprint != "" {
		progress(cmd, "your browser will warn, since it does not know the cluster's CA; go on only if it shows this "+
			"SHA-256 for the certificate: %s", l.Fingerprint)
	}
}

func newDashboardCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
		Use:   "dashboard",
		Short: "Print a link that signs a browser in to the dashboard",
		Long: "The link works once, within 30 minutes. The browser then has your role for 12 hours, or until your token\n" +
			"ends. Through an ssh tunnel to a controller, --via gives the tunnel's near end. On a shared machine, paste the\n" +
			"link into the browser: other users can read a command's arguments.",
		Example: "  hepor dashboard\n  hepor dashboard --via 127.0.0.1:7420",
		Args:    cobra.NoArgs,
	})
	via := cmd.Flags().String("via", "", "the `host:port` at which the browser reaches a controller")
	cmd.RunE = connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		if _, _, err := net.SplitHostPort(*via); *via != "" && (err != nil || strings.Contains(*via, "/")) {
			return fmt.Errorf("--via: %q is not a host and a port, such as 127.0.0.1:7420", *via)
		}
		config, err := client.Find()
		if err != nil {
			return err
		}
		link, err := makeDashboardLink(cmd.Context(), c, config.CA, *via)
		if err != nil {
			return err
		}
		link.forewarn(cmd)
		return report(cmd, link, func(out *sheet) { out.row(link.URL) })
	})
	return cmd
}

func makeDashboardLink(ctx context.Context, c *client.Client, ca, via string) (dashboardLink, error) {
	made, err := c.SignInLink(ctx)
	if err != nil {
		return dashboardLink{}, err
	}
	link, origin := dashboardLink{Expires: made.Expires}, strings.TrimSuffix(made.URL, "/")
	switch host, port, _ := net.SplitHostPort(via); {
	case host == "localhost": // a browser would try ::1 first, where somebody else may listen
		origin = "http://127.0.0.1:" + port
	case isLoopback(host):
		origin = "http://" + via
	case via != "":
		origin = "https://" + via
	case origin == "":
		if origin, link.Fingerprint, err = reachableController(ctx, c.Addresses(), ca); err != nil {
			return dashboardLink{}, err
		}
	}
	link.URL = origin + "/#/sign-in/" + made.Code
	return link, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback()
}

// reachableController returns the origin of the first address that proves to be a controller. A browser does not try
// the next, and hands the link's code to whoever listens. If the browser will get the cluster's own certificate there,
// it also returns the SHA-256 of that.
func reachableController(ctx context.Context, addresses []string, ca string) (origin, fingerprint string, err error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	verified := &tls.Config{RootCAs: roots, ServerName: protocol.ServerName}
	for _, address := range addresses {
		var reached string
		if reached, _, err = shakeHands(ctx, address, verified); err != nil {
			continue
		}
		if host, _, _ := net.SplitHostPort(reached); isLoopback(host) && servesPlainly(ctx, reached) {
			return "http://" + reached, "", nil
		}
		// Nothing is sent, and the certificate is checked below.
		if _, shown, err := shakeHands(ctx, address, &tls.Config{InsecureSkipVerify: true}); err == nil {
			if _, err := shown.Verify(x509.VerifyOptions{Roots: roots, DNSName: protocol.ServerName}); err == nil {
				fingerprint = fmt.Sprintf("%x", sha256.Sum256(shown.Raw))
			}
		}
		return "https://" + address, fingerprint, nil
	}
	return "", "", fmt.Errorf("find a controller for the browser: %w", err)
}

// shakeHands returns the IP address and port that a name led to, and the certificate that was shown there.
func shakeHands(ctx context.Context, address string, config *tls.Config) (string, *x509.Certificate, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: probePatience}, Config: config}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return "", nil, err
	}
	defer conn.Close()
	return conn.RemoteAddr().String(), conn.(*tls.Conn).ConnectionState().PeerCertificates[0], nil
}

// servesPlainly is false for a port that is passed on to another machine or into a container. It sends no secret.
func servesPlainly(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, probePatience)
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
