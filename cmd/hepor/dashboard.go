package main

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupCluster, newDashboardCommand) }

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
			"ends. Through an ssh tunnel to a controller, --via gives the tunnel's near end.",
		Example: "  hepor dashboard\n  xdg-open \"$(hepor dashboard)\"\n  hepor dashboard --via localhost:7420",
		Args:    cobra.NoArgs,
	})
	via := cmd.Flags().String("via", "", "the `host:port` at which the browser reaches a controller")
	cmd.RunE = connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		if _, _, err := net.SplitHostPort(*via); *via != "" && (err != nil || strings.Contains(*via, "/")) {
			return fmt.Errorf("--via: %q is not a host and a port, such as localhost:7420", *via)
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
	if via == "" && origin == "" {
		via, link.Fingerprint = reachableController(ctx, c.Addresses(), ca)
	}
	if host, _, _ := net.SplitHostPort(via); isLoopback(host) {
		origin, link.Fingerprint = "http://"+via, ""
	} else if via != "" {
		origin = "https://" + via
	}
	link.URL = origin + "/#/sign-in/" + made.Code
	return link, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || host == "localhost"
}

// reachableController returns the first controller that answers, for a browser does not try the next. It also returns
// the SHA-256 of the certificate that a browser gets there, if that is the cluster's own.
func reachableController(ctx context.Context, addresses []string, ca string) (address, fingerprint string) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	for _, address := range addresses {
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 3 * time.Second}, Config: &tls.Config{
			InsecureSkipVerify: true, // nothing is sent, and the certificate is checked below
		}}
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if err != nil {
			continue
		}
		shown := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
		_ = conn.Close() // nothing was sent
		if _, err := shown.Verify(x509.VerifyOptions{Roots: roots, DNSName: protocol.ServerName}); err == nil {
			fingerprint = fmt.Sprintf("%x", sha256.Sum256(shown.Raw))
		}
		return address, fingerprint
	}
	return addresses[0], ""
}
