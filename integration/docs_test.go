package integration

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/heporcloud/hepor/internal/testenv"
)

var (
	markdownFence   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	markdownCode    = regexp.MustCompile("`[^`]*`")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchors    = regexp.MustCompile(`[^\pL\pN _-]`)
	// A path from the checkout's root, which may be a pattern. The first group keeps out the tails of URLs.
	manualPath = regexp.MustCompile(`(^|[^\w/.-])(docs/[\w/*.#-]*[\w*])`)
)

func TestReferencesToTheManualExist(t *testing.T) {
	t.Parallel()
	for _, reference := range brokenReferences(t, os.DirFS(testenv.Checkout())) {
		t.Errorf("%s does not exist", reference)
	}
}

func TestBrokenReferencesAreFound(t *testing.T) {
	t.Parallel()
	const manual = "docs" // Spelt apart from the paths, so that the test above does not look for them.
	got := brokenReferences(t, fstest.MapFS{
		manual + "/a.md": {Data: []byte("# Hepor's `sim`\n```\n# comment\n[x](code.md)\n```\n" +
			"`[x](span.md)` [x](#hepors-sim) [x](#comment) [x](../main.go) [x](https://example.org/b.md)\n")},
		"README.md": {Data: []byte("[x](" + manual + "/a.md#hepors-sim) [x](gone.md)")},
		"main.go":   {Data: []byte("// See " + manual + "/a.md, " + manual + "/*.md and " + manual + "/b.md.")},
	})
	want := []string{"README.md: gone.md", manual + "/a.md: " + manual + "/a.md#comment", "main.go: " + manual + "/b.md"}
	if !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

// brokenReferences returns "FILE: TARGET" for each reference in the tree's text files that leads nowhere.
func brokenReferences(t *testing.T, tree fs.FS) []string {
	t.Helper()
	untracked := []string{".git", ".tools", "bin", "dist", "deploy/run", "shared"}
	var broken []string
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(untracked, name):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		content, err := fs.ReadFile(tree, name)
		if err != nil || !utf8.Valid(content) {
			return err
		}
		for _, target := range referencesIn(name, string(content)) {
			if !referenceExists(tree, target) {
				broken = append(broken, name+": "+target)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return broken
}

// referencesIn returns a file's relative Markdown links and the pages that it names, as paths from the root.
func referencesIn(name, text string) []string {
	var targets []string
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "docs/") { // Much quicker than the expression, over a whole checkout.
			continue
		}
		for _, match := range manualPath.FindAllStringSubmatch(line, -1) {
			targets = append(targets, match[2])
		}
	}
	if path.Ext(name) != ".md" {
		return targets
	}
	prose := markdownCode.ReplaceAllString(markdownFence.ReplaceAllString(text, ""), "")
	for _, match := range markdownLink.FindAllStringSubmatch(prose, -1) {
		switch link := match[1]; {
		case strings.HasPrefix(link, "#"):
			targets = append(targets, name+link)
		case !strings.Contains(link, ":"):
			targets = append(targets, path.Join(path.Dir(name), link))
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

func referenceExists(tree fs.FS, target string) bool {
	name, anchor, hasAnchor := strings.Cut(target, "#")
	if !hasAnchor {
		matches, err := fs.Glob(tree, name)
		return err == nil && len(matches) > 0
	}
	page, err := fs.ReadFile(tree, name)
	return err == nil && slices.Contains(headingAnchors(string(page)), anchor)
}

// headingAnchors follows GitHub's rule: lower case, no punctuation, hyphens for spaces, and a number on a repeat.
func headingAnchors(page string) []string {
	var anchors []string
	seen := map[string]int{}
	for _, match := range markdownHeading.FindAllStringSubmatch(markdownFence.ReplaceAllString(page, ""), -1) {
		anchor := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		repeats := seen[anchor]
		seen[anchor]++
		if repeats > 0 {
			anchor = fmt.Sprintf("%s-%d", anchor, repeats)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}
