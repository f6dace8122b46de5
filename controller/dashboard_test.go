package controller

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBrowsersGetTheSitesCertificateAndClientsTheClusters(t *testing.T) {
	lender := httptest.NewUnstartedServer(nil) // its certificate is for 127.0.0.1
	lender.EnableHTTP2 = true
	lender.StartTLS()
	defer lender.Close()
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "site.pem")
		check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	site := Dashboard{
		URL: "https://hepor.test", Certificate: save("CERTIFICATE", lender.Certificate().Raw),
		Key: save("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey))),
	}
	c := newCluster(t, 1, func(config *Config) { config.Dashboard = site })
	if link := must(c.client().SignInLink(t.Context())); link.URL != site.URL {
		t.Errorf("links lead to %q", link.URL)
	}
	// A caller that says nothing holds up nobody.
	silent := must(net.Dial("tcp", c.leader().self.API))
	defer silent.Close()
	for scheme, version := range map[string]int{"https://": 2, "http://": 1} {
		page, err := lender.Client().Get(scheme + c.leader().self.API)
		check(t, err)
		check(t, page.Body.Close())
		if page.StatusCode != http.StatusOK || page.ProtoMajor != version {
			t.Errorf("%s answers %s in %s", scheme, page.Status, page.Proto)
		}
	}
}

func TestMistakesInTheDashboardsConfiguration(t *testing.T) {
	for given, words := range map[Dashboard]string{
		{URL: "hepor.test:7420"}:          "url: must be https://",
		{URL: "https://hepor.test/below"}: "without a path",
		{Certificate: "site.pem"}:         "both certificate and key",
	} {
		if _, err := (Config{Dashboard: given}).complete(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v: got %v, want %q", given, err, words)
		}
	}
}
