package search

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tau/internal/text/ansi"
)

// pieces make both patterns and texts. k, s and σ each have a third case.
var pieces = []string{
	"a", "b", "A", "ab", "task", "TASK", "k", "K", "\u212A", "s", "\u017F", "σ", "Σ", "ς", "é", "É", "世", "😀",
	"0", "_", " ", "@", "`", "/", `"`, `\`, "\t", "\uFFFD",
}

var noise = []string{"\n", "\n", "\r\n", "\r", "\xff", "\xe4\xb8", "\x1b[31m", "\x7f", "\u009b0m", "\u202e", "\b", "\f"}

func pick(r *rand.Rand, from []string) string { return from[r.IntN(len(from))] }

// randomPattern also returns a text that is close to a match.
func randomPattern(r *rand.Rand, depth int) (pattern string, sample []string) {
	for range 1 + r.IntN(5) {
		switch kind := r.IntN(12); {
		case kind == 0:
			pattern += pick(r, []string{`\b`, `\B`, `^`, `$`, `\w+`, `.*`, `[ab]?`, `[^a]?`, `(?i)`, `[k\x{FFFD}]?`})
		case kind == 1 && depth > 0:
			first, text := randomPattern(r, depth-1)
			second, _ := randomPattern(r, depth-1)
			pattern += "(" + second + "|" + first + ")"
			sample = append(sample, text...)
		case kind == 2 && depth > 0:
			inner, text := randomPattern(r, depth-1)
			pattern += pick(r, []string{"(?:", "(?i:"}) + inner + ")" + pick(r, []string{"", "?", "*", "+", "{1,2}", "{0,2}"})
			sample = append(sample, text...)
		default:
			piece := pick(r, pieces)
			pattern += regexp.QuoteMeta(piece)
			sample = append(sample, piece)
		}
	}
	return pattern, sample
}

func randomText(r *rand.Rand, sample []string) string {
	var text strings.Builder
	otherCase := strings.NewReplacer("k", "\u212A", "s", "\u017F", "σ", "ς", "é", "É", "a", "A", "\uFFFD", "\xff")
	for range r.IntN(8) {
		switch r.IntN(4) {
		case 0:
			text.WriteString(pick(r, noise))
		case 1:
			text.WriteString(pick(r, pieces))
		default:
			for _, piece := range sample {
				switch r.IntN(12) {
				case 0, 1:
					piece = otherCase.Replace(piece)
				case 2:
					piece += pick(r, noise)
				}
				text.WriteString(piece)
			}
		}
	}
	return text.String()
}

// checkLines holds FindLine to regexp alone, and returns how many lines match.
func checkLines(t *testing.T, p *Pattern, text []byte) int {
	t.Helper()
	var want []string
	for line := range bytes.Lines(text) {
		if p.re.Match(TrimEnding(line)) {
			want = append(want, string(TrimEnding(line)))
		}
	}
	got := slices.Collect(p.Lines(string(text)))
	if !slices.Equal(got, want) {
		t.Fatalf("%q in %q: found %q, want %q", p.re, text, got, want)
	}
	return len(want)
}

// checkJSON reports whether the text was ruled out, which must then be right.
func checkJSON(t *testing.T, p *Pattern, encoded []byte) (ruledOut bool) {
	t.Helper()
	var text string
	if json.Unmarshal(encoded, &text) != nil || p.MayMatchJSON(encoded) {
		return false
	}
	if p.re.MatchString(text) || p.re.MatchString(ansi.Strip(text)) {
		t.Fatalf("%q matches in %s, which was ruled out", p.re, encoded)
	}
	return true
}

func TestResultsAreThoseOfRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var matches, ruledOut int
	for range 3000 {
		expression, sample := randomPattern(r, 2)
		p := New(regexp.MustCompile(pick(r, []string{"", "(?i)"}) + expression))
		for range 10 {
			text := randomText(r, sample)
			matches += checkLines(t, p, []byte(text))
			encoded, _ := json.Marshal(text)
			respell := pick(r, []string{"", "a", "/", "é"})
			escape := map[string]string{"a": `\u0061`, "/": `\/`, "é": `\u00e9`}[respell]
			if checkJSON(t, p, bytes.Replace(encoded, []byte(respell), []byte(escape), 1)) {
				ruledOut++
			}
		}
	}
	if matches < 5000 || ruledOut < 2000 {
		t.Errorf("only %d lines matched and %d texts were ruled out, which proves little", matches, ruledOut)
	}
}

func TestCommonPatternsGetALiteral(t *testing.T) {
	for expression, want := range map[string]string{
		`ErrClosed`:          "[ErrClosed]",
		`\bErrClosed\b`:      "[ErrClosed]",
		`\w+Handler\(`:       "[Handler(]",
		`^func .*Context\)$`: "[Context)]",
		`TODO|FIXME|TOP`:     "[TODO FIXME TOP]",
		`colou?r`:            "[colour color]",
		`(?i)ok`:             "[OK O\u212A]",
		`\w+|a`:              "[]",
	} {
		var got []string
		if f := New(regexp.MustCompile(expression)).inText; f != nil {
			for _, l := range f.all {
				got = append(got, l.text)
			}
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s needs %q, want %s", expression, got, want)
		}
	}
}

// An endingContext ends when it has been asked a number of times.
type endingContext struct {
	context.Context
	left int
}

func (c *endingContext) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestASearchStopsInsideALongLine(t *testing.T) {
	p := New(regexp.MustCompile(`(\w\w?){200}!`))
	line := []byte(strings.Repeat("a", 1<<20) + "!")
	ctx := &endingContext{t.Context(), 100}
	if _, _, found := p.FindLine(ctx, line); found || ctx.left < -10 {
		t.Errorf("found %v, and went on for %d characters", found, -ctx.left)
	}
	if checkLines(t, New(regexp.MustCompile(`\Ba!$`)), line) != 1 {
		t.Error("no match at the end of a long line")
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`(?i)\bta(sk|b)+[0-9]`, "x\r\nTA\u017FK1\n")
	f.Add(`a"b|\x{FFFD}c`, `a\"b`)
	f.Fuzz(func(t *testing.T, expression, text string) {
		if re, err := regexp.Compile(expression); err == nil {
			checkLines(t, New(re), []byte(text))
			checkJSON(t, New(re), []byte(`"`+text+`"`))
		}
	})
}
