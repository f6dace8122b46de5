package client

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ClusterVariable is the environment variable that picks one of the client file's clusters by its name.
const ClusterVariable = "HEPOR_CLUSTER"

// defaultClusterName is the name of the cluster at the top of a client file that gives none.
const defaultClusterName = "default"

const maxClusters, maxName = 32, 63

func isClusterName(name string) bool {
	other := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number) && !strings.ContainsRune("._-", r)
	}
	return name != "" && strings.IndexAny(name, "._-") != 0 && !strings.ContainsFunc(name, other) &&
		utf8.RuneCountInString(name) <= maxName
}

// Find returns the cluster that $HEPOR_CLUSTER names, or else the first, from the client file at DefaultPath. If there
// is none and $HEPOR_CONFIG is unset, it reads the one in DevDir.
func Find() (Config, error) { return FindNamed(os.Getenv(ClusterVariable)) }

// FindNamed is Find for the cluster of this name, or with "" the first.
func FindNamed(name string) (Config, error) {
	file, path, err := findFile()
	if err != nil {
		return Config{}, err
	}
	clusters := file.clusters()
	at := slices.IndexFunc(clusters, func(c Config) bool { return c.Name == name || name == "" })
	if at < 0 {
		return Config{}, fmt.Errorf("the client file %s has no cluster %q; it has %s", path, name,
			strings.Join(file.names(), ", "))
	}
	cluster := clusters[at]
	if len(file.Clusters) == 0 {
		cluster.Name = file.Name
	}
	if cluster.File == "" {
		return cluster, nil
	}
	if !filepath.IsAbs(cluster.File) {
		cluster.File = filepath.Join(filepath.Dir(path), cluster.File)
	}
	other, err := Load(cluster.File)
	if err == nil {
		_, err = other.certPool()
	}
	if err != nil {
		return Config{}, fmt.Errorf("the cluster %s: %w", cluster.Name, err)
	}
	other.Name, other.Clusters, other.Scratch = cluster.Name, nil, other.Scratch || cluster.Scratch
	return other, nil
}

// Names returns the names of the client file's clusters, or only the one in $HEPOR_CLUSTER if that is set.
func Names() ([]string, error) {
	if name := os.Getenv(ClusterVariable); name != "" {
		return []string{name}, nil
	}
	file, _, err := findFile()
	return file.names(), err
}

func (c Config) names() (names []string) {
	for _, cluster := range c.clusters() {
		names = append(names, cluster.Name)
	}
	return names
}

// clusters lists a file's clusters. The one at its top may be left out if there are others.
func (c Config) clusters() []Config {
	others := c.Clusters
	if len(others) > 0 && len(c.Addresses) == 0 && c.CA == "" && c.Token == "" && c.File == "" {
		return others
	}
	c.Name, c.Clusters = cmp.Or(c.Name, defaultClusterName), nil
	return append([]Config{c}, others...)
}

func (c Config) validate() error {
	clusters, names := c.clusters(), c.names()
	if len(clusters) > maxClusters {
		return fmt.Errorf("clusters: there are more than the limit of %d", maxClusters)
	}
	for i, cluster := range clusters {
		var err error
		switch {
		case !isClusterName(cluster.Name):
			return fmt.Errorf("name: each cluster needs one of letters, digits, ., - and _, and %.70q is none", cluster.Name)
		case slices.Contains(names[:i], cluster.Name):
			return fmt.Errorf("clusters: two are named %s", cluster.Name)
		case len(cluster.Clusters) > 0:
			err = errors.New("clusters: list them all at the top of the file")
		case cluster.File == "":
			_, err = cluster.certPool()
		case len(cluster.Addresses) > 0 || cluster.CA != "" || cluster.Token != "":
			err = errors.New("file: give either that, or addresses, ca and token")
		}
		if err != nil && len(c.Clusters) > 0 {
			return fmt.Errorf("the cluster %s: %w", cluster.Name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
