// Package docs checks that the manual's programs build when they are pasted.
package docs

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/internal/testdeps"
)

// program matches a block of Go that is a whole file.
var program = regexp.MustCompile("(?s)```go\n((?://[^\n]*\n)*package \\w+\n.*?)```")

func TestEveryWholeProgramBuilds(t *testing.T) {
	testdeps.Module(t)
	root, err := filepath.Abs("../..")
	pages, globErr := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if err != nil || globErr != nil {
		t.Fatal(err, globErr)
	}
	// An overlay puts each program into a package of this module that is not on disk.
	overlay, args := map[string]string{}, []string{"list", "-export", "-overlay", filepath.Join(t.TempDir(), "overlay.json")}
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for i, match := range program.FindAllSubmatch(text, -1) {
			name := fmt.Sprint(strings.TrimSuffix(filepath.Base(page), ".md"), i+1)
			source, dir := filepath.Join(t.TempDir(), name+".go"), filepath.Join(root, "examples", "pasted", name)
			if err := os.WriteFile(source, match[1], 0o600); err != nil {
				t.Fatal(err)
			}
			overlay[filepath.Join(dir, "main.go")], args = source, append(args, dir)
		}
	}
	data, _ := json.Marshal(map[string]map[string]string{"Replace": overlay})
	if err := os.WriteFile(args[3], data, 0o600); err != nil || len(overlay) < 8 {
		t.Fatalf("found %d programs: %v", len(overlay), err)
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil { // -export compiles without linking
		t.Errorf("%v\n%s", err, out)
	}
}

var link = regexp.MustCompile(`\]\(([^):]+)\)`)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(string(text), "code")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !hasHeading(target, anchor) {
				t.Errorf("%s links to %s, which is not there", page, match[1])
			}
		}
	}
}

func hasHeading(page, anchor string) bool {
	text, _ := os.ReadFile(page)
	for line := range strings.Lines(string(text)) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(line), "")
		if strings.HasPrefix(line, "#") && strings.ReplaceAll(strings.TrimSpace(words), " ", "-") == anchor {
			return true
		}
	}
	return false
}
