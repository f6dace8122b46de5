package integration

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
)

// sourceFiles parses the Go files of the product, by their paths in the checkout.
func sourceFiles(t *testing.T) (map[string]*ast.File, *token.FileSet) {
	files, positions := map[string]*ast.File{}, token.NewFileSet()
	must(t, fs.WalkDir(os.DirFS(testenv.Checkout()), ".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".go" && !strings.HasSuffix(path, "_test.go") {
			files[path], err = parser.ParseFile(positions, filepath.Join(testenv.Checkout(), path), nil, 0)
		}
		return err
	}))
	return files, positions
}

func TestNoTypeHasTooManyMethods(t *testing.T) {
	t.Parallel()
	const maxMethods = 60
	// Commands reach into the whole state, and the client has a method for each route.
	exempt := map[string]bool{"controller/state.State": true, "client.Client": true}
	counts := map[string]int{}
	files, _ := sourceFiles(t)
	for path, file := range files {
		for _, declared := range file.Decls {
			if function, ok := declared.(*ast.FuncDecl); ok && function.Recv != nil {
				counts[filepath.Dir(path)+"."+strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*")]++
			}
		}
	}
	for name, count := range counts {
		if count > maxMethods && !exempt[name] {
			t.Errorf("%s has %d methods; give one of its jobs a type of its own", name, count)
		} else if count > maxMethods/2 {
			t.Logf("%3d %s", count, name)
		}
	}
}

func TestNoIfHeaderHidesAMutation(t *testing.T) {
	t.Parallel()
	files, positions := sourceFiles(t)
	for _, file := range files {
		for node := range ast.Preorder(file) {
			branch, ok := node.(*ast.IfStmt)
			if !ok || branch.Init == nil {
				continue
			}
			assignment, ok := branch.Init.(*ast.AssignStmt)
			if !ok || assignment.Tok != token.DEFINE && types.ExprString(assignment.Lhs[len(assignment.Lhs)-1]) != "err" {
				t.Errorf("%v: a header may declare variables or check an error, and no more", positions.Position(branch.Pos()))
			}
		}
	}
}

func TestTheArchitectureNamesEveryPackage(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testenv.Checkout(), "docs/internals/architecture.md"))
	must(t, err)
	files, _ := sourceFiles(t)
	missing := map[string]bool{}
	for path := range files {
		if folder := filepath.Dir(path); !strings.Contains(string(page), "](../../"+folder+")") && !missing[folder] {
			missing[folder] = true
			t.Errorf("the page has no link to %s", folder)
		}
	}
}
