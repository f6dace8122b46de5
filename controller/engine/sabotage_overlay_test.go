package engine_test

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
)

const sabotageVariable = "HEPOR_SABOTAGE"

var ruleMark = regexp.MustCompile(`/\* rule:([a-z-]+) \*/\s*`)

// markedFile is a source file of the product with marks of rules in it.
type markedFile struct {
	path, text string
	// afterPackage is where an import can be added.
	afterPackage int
	marks        []mark
}

// mark is the span of the code behind a rule's comment: a statement, or one operand of a condition.
type mark struct {
	rule       string
	start, end int
}

func markedFiles(t *testing.T) (files []markedFile) {
	visit := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		if err == nil && ruleMark.Match(text) {
			files = append(files, findMarks(t, path, string(text)))
		}
		return err
	}
	for _, folder := range []string{"agent", "controller"} {
		if err := filepath.WalkDir(filepath.Join(testenv.Checkout(), folder), visit); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func findMarks(t *testing.T, path, text string) markedFile {
	positions := token.NewFileSet()
	source, err := parser.ParseFile(positions, path, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	offset := func(pos token.Pos) int { return positions.Position(pos).Offset }
	ends := map[int]int{}
	for node := range ast.Preorder(source) {
		if binary, ok := node.(*ast.BinaryExpr); !ok || binary.Op != token.LAND && binary.Op != token.LOR {
			ends[offset(node.Pos())] = max(ends[offset(node.Pos())], offset(node.End()))
		}
	}
	file := markedFile{path: path, text: text, afterPackage: offset(source.Name.End())}
	for _, match := range ruleMark.FindAllStringSubmatchIndex(text, -1) {
		found := mark{rule: text[match[2]:match[3]], start: match[1], end: ends[match[1]]}
		if found.end == 0 {
			t.Fatalf("%s: no statement or operand follows the mark of %q", path, found.rule)
		}
		file.marks = append(file.marks, found)
	}
	return file
}

// sabotaged returns the file's text with the template of each mark in place.
func (f markedFile) sabotaged() string {
	text := f.text
	for _, mark := range slices.Backward(f.marks) {
		for _, sabotage := range sabotages {
			if template, breaks := sabotage.templates[mark.rule]; breaks {
				broken := fmt.Sprintf("(sabotage.Getenv(%q) == %q)", sabotageVariable, sabotage.name)
				code := strings.NewReplacer("@", text[mark.start:mark.end], "BROKEN", broken).Replace(template)
				text = text[:mark.start] + code + text[mark.end:]
			}
		}
	}
	return text[:f.afterPackage] + `; import sabotage "os"` + text[f.afterPackage:]
}

// overlay writes the sabotaged files, and returns the path of the list that the compiler takes.
func overlay(t *testing.T) string {
	folder, replace := t.TempDir(), map[string]string{}
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(folder, name)
	}
	for i, file := range markedFiles(t) {
		replace[file.path] = write(fmt.Sprint(i, ".go"), []byte(file.sabotaged()))
	}
	list, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", list)
}
