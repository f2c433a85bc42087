//go:build external

// Package commonmark runs the examples of the CommonMark specification, from
// the npm package commonmark-spec, through the Markdown renderer.
package commonmark

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tau/internal/text/markdown"
)

type example struct {
	Markdown, HTML, Section string
	Number                  int
}

// bareLinks are the examples that show an address staying text, where
// GitHub's extension makes it a link.
var bareLinks = []int{608, 611}

func TestExamplesWithoutRawHTML(t *testing.T) {
	node := exec.Command("node", "-p", `JSON.stringify(require("commonmark-spec").tests)`)
	node.Dir = "../../.tools"
	out, err := node.Output()
	if err != nil {
		t.Fatalf("loading commonmark-spec: %v", err)
	}
	var examples []example
	if err := json.Unmarshal([]byte(strings.ReplaceAll(string(out), "→", `\t`)), &examples); err != nil {
		t.Fatal(err)
	}
	renderer := markdown.HTML{Allow: func(markdown.Kind, string) bool { return true }}
	ran, passed := 0, 0
	for _, e := range examples {
		if e.holdsRawHTML() {
			continue
		}
		ran++
		var got strings.Builder
		renderer.Write(&got, markdown.Parse(e.Markdown))
		if got.String() == e.HTML {
			passed++
		} else if !slices.Contains(bareLinks, e.Number) {
			t.Errorf("example %d (%s): %q\n got %q\nwant %q", e.Number, e.Section, e.Markdown, got.String(), e.HTML)
		}
	}
	t.Logf("%d of %d examples pass; %d more hold raw HTML", passed, ran, len(examples)-ran)
	if ran < 500 {
		t.Errorf("only %d examples ran", ran)
	}
}

var tagStart = regexp.MustCompile(`<[A-Za-z/!?][^\s<>]*>?`)

// holdsRawHTML reports whether a tag of the source reaches the expected output.
func (e example) holdsRawHTML() bool {
	return slices.ContainsFunc(tagStart.FindAllString(e.Markdown, -1), func(tag string) bool {
		return strings.Contains(e.HTML, tag)
	})
}
