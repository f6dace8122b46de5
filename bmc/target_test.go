package bmc_test

import (
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/bmc"
)

func TestValidate(t *testing.T) {
	const secure = "https://bmc.invalid"
	for want, targets := range map[string][]bmc.Target{
		"": {
			{URL: " Redfish://bmc.invalid:8443/redfish/v1/ "}, {URL: "ipmi://[::1]", Cipher: 17},
			{URL: secure + "/redfish/v1/Systems/1", System: "1"},
		},
		"may not hold credentials": {{URL: "https://admin:" + password + "@bmc.invalid"}, {URL: "a:" + password + "@b"}},
		"needs a scheme":           {{}, {URL: "bmc.invalid"}, {URL: secure + "?password=" + password}},
		"not a BMC's protocol":     {{URL: "ssh://bmc.invalid"}},
		"between 1 and 65535":      {{URL: "ipmi://bmc.invalid:70000"}},
		"leave it out":             {{URL: secure + "/login.html"}, {URL: "ipmi://bmc.invalid", Cipher: 1}},
		"name it once":             {{URL: secure + "/redfish/v1/Systems/1", System: "2"}},
		"has one system":           {{URL: "ipmi://bmc.invalid", System: "Node1"}},
		"needs a user name":        {{URL: secure, Password: password}},
		"at most 20 bytes":         {{URL: "ipmi://bmc.invalid", Username: "a", Password: password + password}},
		"needs an https:// URL":    {{URL: "http://bmc.invalid", Fingerprint: "00"}},
		"64 hexadecimal digits":    {{URL: secure, Fingerprint: "00:11"}},
		"PEM":                      {{URL: secure, CA: []byte("text")}},
	} {
		for _, target := range targets {
			err := target.Validate()
			if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) ||
				strings.Contains(fmt.Sprint(err, target), password) {
				t.Errorf("%q: got %v, want %q", target.URL, err, want)
			}
		}
	}
}

func TestCredentialsGoOnlyToATrustedCertificate(t *testing.T) {
	m := oneSystem(nil)
	server := httptest.NewUnstartedServer(m)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	hash := sha256.Sum256(server.Certificate().Raw)
	plain := bmc.Target{URL: strings.Replace(server.URL, "https", "redfish", 1), Username: "admin", Password: password}

	report, err := bmc.Probe(t.Context(), plain)
	if _, _, sent := m.take(); err != nil || sent != 0 || report.Verified || len(report.Systems) != 1 ||
		report.Fingerprint != fmt.Sprintf("%x", hash) || len(report.Notes) != 1 {
		t.Errorf("probe sent credentials %d times: %s, %v", sent, show(report), err)
	}

	pinned, asOpenSSL, withCA, wrongPin := plain, plain, plain, plain
	pinned.Fingerprint, wrongPin.Fingerprint = report.Fingerprint, strings.Repeat("0", 64)
	asOpenSSL.Fingerprint = "sha256 Fingerprint=" + strings.ReplaceAll(fmt.Sprintf("% X", hash), " ", ":")
	withCA.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	wrongName := withCA
	wrongName.URL = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)

	for _, target := range []bmc.Target{pinned, asOpenSSL, withCA} {
		must(t, open(t, target).On(t.Context()))
		m.expectWrites(t, resetOf("a", "On"))
		if report, err := bmc.Probe(t.Context(), target); err != nil || !report.Verified {
			t.Errorf("probe: %s, %v", show(report), err)
		}
	}
	m.take()
	for _, target := range []bmc.Target{plain, wrongPin, wrongName} {
		if err := open(t, target).On(t.Context()); !errors.Is(err, bmc.ErrUntrusted) {
			t.Errorf("got %v", err)
		}
	}
	if _, err := bmc.Probe(t.Context(), wrongPin); !errors.Is(err, bmc.ErrUntrusted) {
		t.Errorf("probe with the wrong pin: %v", err)
	}
	if _, requests, _ := m.take(); requests != 0 {
		t.Errorf("%d requests reached an untrusted BMC", requests)
	}
}
