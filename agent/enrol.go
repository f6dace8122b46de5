package agent

import (
	"bytes"
	"cmp"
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
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/protocol"
)

// Files in the state folder.
const (
	identityFile = "identity.json"
	// joiningFile holds the key of a join that has had no answer, so that trying again presents the same one.
	joiningFile = "joining.json"
	memoryFile  = "memory.json"
)

// identity is what lets a host onto the bus.
type identity struct {
	Host    protocol.HostName  `json:"host"`
	Machine protocol.MachineID `json:"machine"`
	// Key is the private key in PKCS #8. It never leaves the host.
	Key []byte `json:"key"`
	// Pin is the SHA-256 of the CA's certificate, in hex.
	Pin string `json:"pin"`
	protocol.Credentials
}

// Joined reports whether the state folder belongs to a host that has joined a cluster.
func Joined(stateDir string) bool {
	_, err := os.Stat(filepath.Join(stateDir, identityFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// Join enrols the host with the cluster whose CA the token pins, through the first of the controllers' API addresses
// that answers. Joining again as the same host keeps its key and its tasks. Under another name, on other hardware or
// in another cluster the host starts afresh.
func Join(ctx context.Context, config Config, addresses []string, token protocol.JoinToken) error {
	config, err := config.complete()
	if err != nil {
		return err
	}
	name, err := config.hostName()
	if err != nil {
		return err
	}
	machine, err := config.host()
	if err != nil {
		return err
	}
	state, err := statedir.Open(config.StateDir)
	if err != nil {
		return err
	}
	defer state.Close()
	id := identity{Host: name, Machine: machine.Machine(), Pin: strings.ToLower(token.CA)}
	known, err := id.findKey(state)
	if err != nil {
		return err
	}
	if id.Credentials, err = id.ask(ctx, addresses, protocol.JoinPath, token.Secret); err != nil {
		return fmt.Errorf("join as %s: %w", name, err)
	}
	if !known {
		if err := os.RemoveAll(state.Path(memoryFile)); err != nil {
			return err
		}
	}
	if err := statedir.Write(state, identityFile, id); err != nil {
		return err
	}
	return os.RemoveAll(state.Path(joiningFile))
}

func (c Config) hostName() (protocol.HostName, error) {
	own, _ := os.Hostname()
	own, _, _ = strings.Cut(strings.ToLower(own), ".")
	name := cmp.Or(c.Name, protocol.HostName(own))
	if err := name.Validate(); err != nil {
		return "", fmt.Errorf("%w; choose one with --name", err)
	}
	return name, nil
}

// findKey gives id its key, and reports whether that is of an enrolment that the folder already holds.
func (id *identity) findKey(state *statedir.Dir) (known bool, err error) {
	for _, file := range []string{identityFile, joiningFile} {
		old, err := statedir.Read[identity](state, file)
		if err != nil {
			return false, err
		}
		if old.Host == id.Host && old.Machine == id.Machine && old.Pin == id.Pin {
			id.Key = old.Key
			return file == identityFile, nil
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return false, err
	}
	if id.Key, err = x509.MarshalPKCS8PrivateKey(key); err != nil {
		return false, err
	}
	return false, statedir.Write(state, joiningFile, id)
}

func (id *identity) certificate() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(id.Certificate), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: id.Key}))
}

// ask gets a certificate for id's key from the first controller that can decide.
func (id *identity) ask(ctx context.Context, addresses []string, path, secret string) (protocol.Credentials, error) {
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
func (id *identity) post(ctx context.Context, url string, body []byte) (none protocol.Credentials, err error) {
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
	issued := identity{Key: id.Key}
	if err = decoder.Decode(&issued.Credentials); err == nil {
		_, err = issued.certificate()
	}
	if err != nil {
		return none, fmt.Errorf("read the answer of %s: %w", url, err)
	}
	return issued.Credentials, nil
}

// trust accepts only a controller whose certificate comes from the pinned CA.
func (id *identity) trust() *tls.Config {
	return &tls.Config{
		ServerName: protocol.ServerName, MinVersion: tls.VersionTLS13,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain and the name in its place.
		VerifyConnection:   func(c tls.ConnectionState) error { return id.verify(c.PeerCertificates) },
	}
}

// verify leaves this host's clock out of it, since a board without a battery wakes in the wrong year.
func (id *identity) verify(chain []*x509.Certificate) error {
	leaf, candidates := chain[0], slices.Clone(chain[1:])
	if block, _ := pem.Decode([]byte(id.CA)); block != nil {
		if stored, err := x509.ParseCertificate(block.Bytes); err == nil {
			candidates = append(candidates, stored)
		}
	}
	for _, ca := range candidates {
		if fmt.Sprintf("%x", sha256.Sum256(ca.Raw)) == id.Pin {
			options := x509.VerifyOptions{DNSName: protocol.ServerName, Roots: x509.NewCertPool(), CurrentTime: leaf.NotBefore}
			if options.Roots.AddCert(ca); ca.NotBefore.After(leaf.NotBefore) {
				options.CurrentTime = ca.NotBefore
			}
			_, err := leaf.Verify(options)
			return err
		}
	}
	return errors.New("that is not a controller of the cluster that made the join token")
}
