package state

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Apply's own events cannot be recorded without a code. Only a Note can, so this reads the controller's source for
// them.
func TestEveryNoteHasACode(t *testing.T) {
	files, notes := token.NewFileSet(), 0
	setsCode := func(element ast.Expr) bool {
		field, ok := element.(*ast.KeyValueExpr)
		return ok && types.ExprString(field.Key) == "Code"
	}
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			literal, ok := node.(*ast.CompositeLit)
			if !ok || literal.Type == nil || types.ExprString(literal.Type) != "state.Note" {
				continue
			}
			notes++
			if !slices.ContainsFunc(literal.Elts, setsCode) {
				t.Errorf("%v: give this Note a Code from protocol/eventcode.go", files.Position(literal.Pos()))
			}
		}
		return nil
	})
	if err != nil || notes == 0 {
		t.Errorf("found %d notes: %v", notes, err)
	}
}
