package agent

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
)

type installed struct{ platform.Platform }

func (installed) Detect() (string, error) { return "", nil }

func TestAnEmptyListOfPlatformsOffersOnlyProcesses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent.yaml")
	for text, want := range map[string]bool{"name: a": true, "platforms: [container]": true, "platforms: []": false} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := ReadConfig(path)
		config.Log = slog.Default()
		set := platformSet{byName: map[protocol.Platform]platform.Platform{protocol.Container: installed{}}}
		found := set.detect(config)
		if err != nil || found.platforms.Has(protocol.Container) != want {
			t.Errorf("%s offers %v, %v", text, found.platforms.List(), err)
		}
	}
}
