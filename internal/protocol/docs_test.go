package protocol

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// TestTheManualHasEveryName reads this package's source, so that no list of
// types can fall behind it.
func TestTheManualHasEveryName(t *testing.T) {
	documented := codeWords(t, "rpc.md", "extensions.md")
	paths, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			for _, name := range wireNames(node) {
				checked++
				if !documented[name] {
					t.Errorf("%s: %q is in neither docs/rpc.md nor docs/extensions.md", files.Position(node.Pos()), name)
				}
			}
		}
	}
	if checked < 300 {
		t.Errorf("found only %d names", checked)
	}
}

// wireNames returns what a declaration puts on the wire: a field's key and its
// allowed values, a record's type, or a constant.
func wireNames(node ast.Node) []string {
	switch node := node.(type) {
	case *ast.Field:
		if node.Tag != nil {
			tag := reflect.StructTag(text(node.Tag))
			key, _, _ := strings.Cut(tag.Get("json"), ",")
			return append(strings.Fields(tag.Get("oneof")), key)
		}
	case *ast.FuncDecl:
		if node.Name.Name == "Type" {
			return []string{text(node.Body.List[0].(*ast.ReturnStmt).Results[0])}
		}
	case *ast.ValueSpec:
		if len(node.Values) == 1 && word.FindString(text(node.Values[0])) != "" {
			return []string{text(node.Values[0])}
		}
	}
	return nil
}

// text returns the value of a string literal, or "".
func text(expression ast.Expr) string {
	literal, ok := expression.(*ast.BasicLit)
	if !ok {
		return ""
	}
	value, _ := strconv.Unquote(literal.Value)
	return value
}

var (
	code = regexp.MustCompile("(?s)```.*?```|`[^`]+`")
	word = regexp.MustCompile(`[A-Za-z][\w-]*`)
)

// codeWords returns the words that the pages set as code.
func codeWords(t *testing.T, pages ...string) map[string]bool {
	words := map[string]bool{}
	for _, page := range pages {
		content, err := os.ReadFile(filepath.Join("..", "..", "docs", page))
		if err != nil {
			t.Fatal(err)
		}
		for _, span := range code.FindAllString(string(content), -1) {
			for _, w := range word.FindAllString(span, -1) {
				words[w] = true
			}
		}
	}
	return words
}
