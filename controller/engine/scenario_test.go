package engine_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestScenarios plays the files in testdata. Each scenario begins with "=== Name". A line is a verb of verbs_test.go, a
// comment, or, indented, a decision that the verb above it led to.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		scenarios := strings.Split(string(text), "=== ")
		for i := 1; i < len(scenarios); i++ {
			name, script, _ := strings.Cut(scenarios[i], "\n")
			t.Run(name, func(t *testing.T) {
				played := play(t, script)
				if *update {
					scenarios[i] = name + "\n" + played
				} else if played != script {
					t.Errorf("%s differs from what happened, which -update would write:\n%s", path, played)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(scenarios, "=== ")), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// play returns a script with the transcript of this run in place of the expected one.
func play(t *testing.T, script string) string {
	w := newWorld(t)
	var played strings.Builder
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		played.WriteString(line)
		if strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#") {
			continue
		}
		from := len(w.transcript)
		w.do(line)
		for _, decision := range w.transcript[from:] {
			played.WriteString("    " + decision + "\n")
		}
	}
	return played.String()
}
