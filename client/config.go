package client

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/internal/yamlfile"
)

// ConfigVariable is the environment variable that names the client file.
const ConfigVariable = "HEPOR_CONFIG"

const fileName = "client.yaml"

// Config is the content of a client file.
type Config struct {
	// Name tells the cluster from the file's others.
	Name string `yaml:"name,omitempty"`
	// Addresses are the controllers' APIs, each as host:port.
	Addresses []string `yaml:"addresses"`
	// CA is the cluster's certificate authority, in PEM form.
	CA    string `yaml:"ca"`
	Token string `yaml:"token"`
	// Scratch says that the hosts share no folders with this machine, so that jobs start in an empty one by default.
	Scratch bool `yaml:"scratch,omitempty"`
	// File names another client file, which stands in for Addresses, CA and Token. Find follows it, and Load does not.
	File string `yaml:"file,omitempty"`
	// Clusters are further ones, which a quote asks too.
	Clusters []Config `yaml:"clusters,omitempty"`
}

func inConfigFolder(name string) (string, error) {
	folder, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("find the client file: %w; set %s", err, ConfigVariable)
	}
	return filepath.Join(folder, "hepor", name), nil
}

// DefaultPath returns where the user's client file belongs: $HEPOR_CONFIG, or else in their config folder.
func DefaultPath() (string, error) {
	if path := os.Getenv(ConfigVariable); path != "" {
		return path, nil
	}
	return inConfigFolder(fileName)
}

// DevDir returns the folder of a plain "hepor dev", in which Find looks last.
func DevDir() (string, error) { return inConfigFolder("dev") }

func findFile() (config Config, path string, err error) {
	usual, err := DefaultPath()
	if err != nil {
		return config, "", err
	}
	path = usual
	config, err = Load(path)
	if errors.Is(err, fs.ErrNotExist) && os.Getenv(ConfigVariable) == "" {
		path = filepath.Join(filepath.Dir(usual), "dev", fileName)
		config, err = Load(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf(`there is no client file at %s; run "hepor login" on a login host, `+
			`start a trial cluster with "hepor dev", or set %s to one`, usual, ConfigVariable)
	}
	return config, path, err
}

// Load reads a client file.
func Load(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, fmt.Errorf("read the client file: %w", err)
	}
	defer file.Close()
	var config Config
	err = yamlfile.Read(file, &config)
	if err == nil {
		err = config.validate()
	}
	if err != nil {
		return Config{}, fmt.Errorf("read the client file %s: %w", path, err)
	}
	return config, nil
}

// Save writes a client file that only its owner can read, all at once, making its folder if need be.
func (c Config) Save(path string) error {
	data, err := yaml.Marshal(c)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = writePrivately(path, data)
	}
	if err != nil {
		return fmt.Errorf("write the client file %s: %w", path, err)
	}
	return nil
}

// writePrivately is renameio.WriteFile, except that it does not keep the mode of a file that others could read.
func writePrivately(path string, data []byte) error {
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600),
		renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // It only removes what a failure left.
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// certPool returns the CA, or an error if c lacks that or an address.
func (c Config) certPool() (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	switch {
	case strings.TrimSpace(strings.Join(c.Addresses, "")) == "":
		return nil, errors.New("addresses: list at least one controller, as host:port")
	case !roots.AppendCertsFromPEM([]byte(c.CA)):
		return nil, errors.New("ca: this is not a certificate in PEM form")
	}
	return roots, nil
}
