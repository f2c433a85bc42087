package jsonl

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// records reads r to its end. Each record is given as line@offset:text.
func records(t *testing.T, r io.Reader, limit int) (all []string) {
	for lines := NewReader(r, limit); ; {
		switch record, err := lines.Next(); err {
		case io.EOF:
			return all
		case ErrTooLong:
			all = append(all, fmt.Sprintf("%d too long", lines.Line()))
		case nil:
			all = append(all, fmt.Sprintf("%d@%d:%s", lines.Line(), lines.Offset(), record))
		default:
			t.Fatal(err)
		}
	}
}

func TestFraming(t *testing.T) {
	for input, want := range map[string]string{
		"":                       "",
		"a\nb\n":                 "1@0:a|2@2:b",
		"a\r\nb":                 "1@0:a|2@3:b",
		"\uFEFFa\n\uFEFFb\n":     "1@3:a|2@8:b",
		"\n \t\r\na\n\n":         "3@5:a",
		"a\rb\u2028c\n":          "1@0:a\rb\u2028c",
		"12345678\r\n123456789":  "1@0:12345678|2 too long",
		"123456789012345678\nok": "1 too long|2@19:ok",
	} {
		if got := strings.Join(records(t, strings.NewReader(input), 8), "|"); got != want {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
	}
}

// split is the framing with no buffer to get wrong.
func split(input string, limit int) (all []string) {
	number, offset := 0, 0
	for line := range strings.Lines(input) {
		text := strings.TrimPrefix(line, bom)
		start := offset + len(line) - len(text)
		number, offset = number+1, offset+len(line)
		switch text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"); {
		case limit > 0 && len(text) > limit:
			all = append(all, fmt.Sprintf("%d too long", number))
		case strings.Trim(text, " \t\r") != "":
			all = append(all, fmt.Sprintf("%d@%d:%s", number, start, text))
		}
	}
	return all
}

func FuzzReader(f *testing.F) {
	f.Add("a\r\n\n\uFEFFb\u2028\nlast", uint8(0), false)
	f.Add("\uFEFF*\r\n*a\n**\nb\n*\r", uint8(8), true)
	f.Add("*1234567\r\n*12345678", uint8(0), false)
	f.Fuzz(func(t *testing.T, input string, slack uint8, large bool) {
		// A star stands for nearly a buffer of text, which puts the next bytes on its edge.
		input = strings.Replace(input, "*", strings.Repeat("x", bufferSize-8), 3)
		limit := int(slack)
		if large {
			limit += bufferSize - 16
		}
		got, want := records(t, iotest.HalfReader(strings.NewReader(input)), limit), split(input, limit)
		if !slices.Equal(got, want) {
			t.Errorf("got %.40q\nwant %.40q", got, want)
		}
	})
}

func TestLongLines(t *testing.T) {
	var input strings.Builder
	for _, size := range []int{keptSize - 1, 10, keptSize + 3*bufferSize, keptSize, 2 * bufferSize} {
		input.WriteString(strings.Repeat("0123456", size/7+1)[:size] + "\n")
	}
	if !slices.Equal(records(t, strings.NewReader(input.String()), 0), split(input.String(), 0)) {
		t.Error("the records differ from the lines")
	}
}

func TestRefusedLineIsNotHeld(t *testing.T) {
	const limit = 16 << 20
	input := strings.NewReader(strings.Repeat("x", 3*limit) + "\nok")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := records(t, input, limit)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; len(got) != 2 || used > 2*limit {
		t.Errorf("%q took %d bytes", got, used)
	}
}

func TestLineCutByAnErrorIsNoRecord(t *testing.T) {
	broken := errors.New("broken")
	record, err := NewReader(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)), 0).Next()
	if record != nil || err != broken {
		t.Errorf("got %q, %v", record, err)
	}
}
