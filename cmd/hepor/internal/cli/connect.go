package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// Connect returns a client for the cluster that the user's client file and environment select.
func Connect() (*client.Client, error) {
	config, err := client.Find()
	if err != nil {
		return nil, err
	}
	return ConnectTo(config)
}

// ConnectTo returns a client for a cluster. The client file is the user's, and is never rewritten, so controllers that
// joined after it was made are kept in the cache folder. The loss of the first controller then does not lock the user
// out. The same CA verifies them all.
func ConnectTo(config client.Config) (*client.Client, error) {
	folder, err := os.UserCacheDir()
	if err != nil {
		return client.New(config)
	}
	cluster := sha256.Sum256([]byte(config.CA + strings.Join(config.Addresses, " ")))
	cache := filepath.Join(folder, "hepor", fmt.Sprintf("controllers-%x", cluster[:8]))
	remembered, _ := os.ReadFile(cache) // a cache may be missing
	config.Addresses = append(config.Addresses, strings.Fields(string(remembered))...)
	c, err := client.New(config)
	if err != nil {
		return nil, err
	}
	known := c.Addresses()
	cobra.OnFinalize(func() {
		members := c.Controllers()
		if slices.ContainsFunc(members, func(a string) bool { return !slices.Contains(known, a) }) {
			_ = os.MkdirAll(filepath.Dir(cache), 0o700) // and may be impossible to write
			_ = renameio.WriteFile(cache, []byte(strings.Join(members, "\n")+"\n"), 0o600)
		}
	})
	return c, nil
}

// Connected turns a function that needs a client into a command's RunE.
func Connected(run func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := Connect()
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

// Retrying returns a client that retries through outages and reports them on stderr. Use it once a wait has begun, so
// that the wait outlasts a controller's restart while a wrong address still fails at once.
func Retrying(cmd *cobra.Command, c *client.Client) *client.Client {
	return c.Patient(func(cause error) { console.Progress(cmd, "%v; still trying", cause) })
}

// AffectsAll reports whether an error about one job or host would recur for the next, so that a loop should stop.
func AffectsAll(err error) bool {
	refusal, refused := errors.AsType[*protocol.Error](err)
	return !refused || refusal.Code == protocol.Unavailable || refusal.Code == protocol.Unauthenticated
}
