package simhost

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	mathrand "math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
)

const recordVersion = 1

// record is what a site keeps in order to come back as the same hardware at the same addresses.
type record struct {
	path    string
	Version int `json:"version"`
	// Subnet tells the engine which hosts can relay Wake-on-LAN for each other. It lies in the loopback range.
	Subnet netip.Prefix `json:"subnet"`
	// Password, Certificate and Key are those of all the site's BMCs.
	Password    string `json:"password"`
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
	// Controllers are the addresses through which the hosts last joined.
	Controllers []string `json:"controllers"`
	// Ports are by the name of a BMC.
	Ports map[string]uint16                 `json:"ports"`
	Hosts map[protocol.HostName]*hostRecord `json:"hosts"`
}

type hostRecord struct {
	Machine protocol.MachineID `json:"machine"`
	// Applied is the configuration last sent to the cluster, so that a restart does not undo an administrator's changes.
	Applied *protocol.HostConfig `json:"told,omitempty"`
}

// openRecord reads or makes the record of the site in dir, and adds the hosts that are new.
func openRecord(dir string, hosts []fleet.Host) (*record, error) {
	r := &record{
		path: filepath.Join(dir, "site.json"), Ports: map[string]uint16{}, Hosts: map[protocol.HostName]*hostRecord{},
	}
	data, err := os.ReadFile(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = r.generate()
	} else if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", r.path, err)
	}
	if r.Version != recordVersion {
		return nil, fmt.Errorf("%s has version %d, and this build reads only %d", r.path, r.Version, recordVersion)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Hosts)) {
		if !slices.ContainsFunc(hosts, func(h fleet.Host) bool { return h.Name == name }) {
			return nil, fmt.Errorf("the folder holds the host %s, which this fleet lacks; "+
				"a fleet can grow, but a different one needs another folder", name)
		}
	}
	for _, h := range hosts {
		if r.Hosts[h.Name] == nil {
			r.Hosts[h.Name] = &hostRecord{Machine: protocol.MachineID("emulated-" + rand.Text())}
		}
	}
	return r, nil
}

func (r *record) generate() error {
	const ipmiPasswordBytes = 20
	r.Version, r.Password = recordVersion, rand.Text()[:ipmiPasswordBytes]
	r.Subnet = netip.PrefixFrom(netip.AddrFrom4([4]byte{127, 1 + mathrand.N[byte](254), mathrand.N[byte](255), 0}), 24)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "emulated BMC"}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(30, 0, 0),
	}
	r.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	r.Key, err = x509.MarshalECPrivateKey(key)
	return err
}

func (r *record) tlsConfig() (*tls.Config, error) {
	key, err := x509.ParseECPrivateKey(r.Key)
	if err != nil {
		return nil, fmt.Errorf("read the BMCs' key in %s: %w", r.path, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{r.Certificate}, PrivateKey: key}}}, nil
}

func (r *record) save() error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(r.path, data, 0o600)
}
