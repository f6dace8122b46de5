package integration

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
)

// The linter keeps I/O, clocks and locks out of the pure packages. Concurrency needs no import, so it is checked here.
func TestPurePackagesHaveNoConcurrency(t *testing.T) {
	t.Parallel()
	files := token.NewFileSet()
	check := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(source) {
			switch node.(type) {
			case *ast.GoStmt, *ast.SelectStmt, *ast.ChanType:
				t.Errorf("%v: a goroutine or channel would make a replay's order a matter of chance", files.Position(node.Pos()))
			}
		}
		return nil
	}
	for _, pure := range []string{
		"protocol", "predictors", "agent/core", "controller/engine", "controller/learner", "controller/orchestrator",
		"controller/scheduler", "controller/state",
	} {
		must(t, filepath.WalkDir(filepath.Join(testenv.Checkout(), pure), check))
	}
}

// The linter sees only direct imports.
func TestTheAgentLinksNoServer(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "./cmd/hepor-agent")
	list.Dir, list.Stderr = testenv.Checkout(), t.Output()
	linked, err := list.Output()
	must(t, err)
	for _, heavy := range []string{
		"hashicorp/raft", "nats-server", "gonum.org", "bmclib", "gofish", "go-ipmi", "hepor/controller",
		"hepor/simhost",
	} {
		if strings.Contains(string(linked), heavy) {
			t.Errorf("hepor-agent links %s, and it runs on every host", heavy)
		}
	}
}
