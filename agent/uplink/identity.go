// Package uplink is how a host reaches the controllers: enrolment by the API, and a connection to the bus. Real and
// hollow hosts share it, so that a load test costs the controllers what a fleet would. It stores nothing.
package uplink

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Identity is what lets a host onto the bus.
type Identity struct {
	Host    protocol.HostName  `json:"host"`
	Machine protocol.MachineID `json:"machine"`
	// Key is the private key in PKCS #8. It never leaves the host.
	Key []byte `json:"key"`
	// Pin is the SHA-256 of the CA's certificate, in hex.
	Pin string `json:"pin"`
	protocol.Credentials
}

// NewKey returns a value for Identity.Key.
func NewKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

func (id *Identity) KeyPair() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(id.Certificate), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: id.Key}))
}

// RequestCertificate gets a certificate for id's key from the first controller that can decide.
func (id *Identity) RequestCertificate(ctx context.Context, addresses []string, path, secret string,
) (protocol.Credentials, error) {
	key, err := x509.ParsePKCS8PrivateKey(id.Key)
	if err != nil {
		return protocol.Credentials{}, fmt.Errorf("read the host's key: %w", err)
	}
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: string(id.Host)}}
	csr, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	if err != nil {
		return protocol.Credentials{}, err
	}
	body, err := json.Marshal(protocol.JoinRequest{
		Secret: secret, Host: id.Host, Machine: id.Machine,
		CSR: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr})),
	})
	if err != nil {
		return protocol.Credentials{}, err
	}
	failures := []error{errors.New("no controller could decide; check the addresses and that the controllers run")}
	for _, address := range addresses {
		credentials, err := id.post(ctx, "https://"+address+path, body)
		if _, refused := errors.AsType[*protocol.Error](err); err == nil || refused {
			return credentials, err
		}
		failures = append(failures, err)
	}
	return protocol.Credentials{}, errors.Join(failures...)
}

// post returns a protocol.Error for a refusal that another controller would repeat.
func (id *Identity) post(ctx context.Context, url string, body []byte) (none protocol.Credentials, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return none, err
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{
		TLSClientConfig: id.trust(), DisableKeepAlives: true, DialContext: dialer.DialContext,
	}}
	response, err := client.Do(request)
	if err != nil {
		return none, err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, int64(protocol.MiB)))
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := &protocol.Error{Message: response.Status}
		_ = decoder.Decode(refusal) // The status will do.
		if response.StatusCode >= http.StatusInternalServerError {
			return none, fmt.Errorf("%s: %s", url, refusal.Message)
		}
		return none, refusal
	}
	issued := Identity{Key: id.Key}
	if err = decoder.Decode(&issued.Credentials); err == nil {
		_, err = issued.KeyPair()
	}
	if err != nil {
		return none, fmt.Errorf("read the answer of %s: %w", url, err)
	}
	return issued.Credentials, nil
}

// trust accepts only a controller whose certificate comes from the pinned CA.
func (id *Identity) trust() *tls.Config {
	return &tls.Config{
		ServerName: protocol.ServerName, MinVersion: tls.VersionTLS13,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain and the name in its place.
		VerifyConnection:   func(c tls.ConnectionState) error { return id.verify(c.PeerCertificates) },
	}
}

// verify checks the chain against the pinned CA. It ignores this host's clock, since a board without a battery boots in
// the wrong year.
func (id *Identity) verify(chain []*x509.Certificate) error {
	leaf, candidates := chain[0], slices.Clone(chain[1:])
	if block, _ := pem.Decode([]byte(id.CA)); block != nil {
		if stored, err := x509.ParseCertificate(block.Bytes); err == nil {
			candidates = append(candidates, stored)
		}
	}
	for _, ca := range candidates {
		if fmt.Sprintf("%x", sha256.Sum256(ca.Raw)) == id.Pin {
			options := x509.VerifyOptions{DNSName: protocol.ServerName, Roots: x509.NewCertPool(), CurrentTime: leaf.NotBefore}
			options.Roots.AddCert(ca)
			if ca.NotBefore.After(leaf.NotBefore) {
				options.CurrentTime = ca.NotBefore
			}
			_, err := leaf.Verify(options)
			return err
		}
	}
	return errors.New("that is not a controller of the cluster that made the join token")
}
