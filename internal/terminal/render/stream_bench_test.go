package render

import (
	"strings"
	"testing"
)

// BenchmarkStream is a redraw at the end of a 200 kB reply of each shape.
func BenchmarkStream(b *testing.B) {
	for _, shape := range []struct{ name, start, unit string }{
		{"paragraphs", "", "Some **bold** words and `code`.\n\n"},
		{"list", "", "- an item with **bold** words\n"},
		{"numbered", "", "2. an item with **bold** words\n\n"},
		{"table", "|a|b|\n|-|-|\n", "|a cell|`another`|\n"},
		{"lines", "", "A line with **bold** words.\n"},
		{"one line", "", "words **bold** `code` "},
		{"code", "```go\n", "x := f(1, \"two\") // three\n"},
		{"one line of code", "```json\n", `{"a":[1,"two"]},`},
	} {
		b.Run(shape.name, func(b *testing.B) {
			var stream Stream
			stream.Add(shape.start + strings.Repeat(shape.unit, 200_000/len(shape.unit)))
			stream.Take(80, 12)
			for b.Loop() {
				stream.Take(80, 12)
			}
		})
	}
}

// BenchmarkDraft is a redraw at the end of a 200 kB call that is still arriving.
func BenchmarkDraft(b *testing.B) {
	var draft Draft
	draft.Add(`{"path":"a.go","content":"` + strings.Repeat(`x := f(1, \"two\") // three\n`, 200_000/30))
	for b.Loop() {
		draft.Rows(80, 8)
	}
}
