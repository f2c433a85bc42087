package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tau/internal/text/format"
	"tau/test/tautest"
)

func compiled(t testing.TB, text string) *Schema {
	t.Helper()
	s, err := Compile([]byte(text))
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return s
}

func said(problems error) string {
	if problems == nil {
		return ""
	}
	return problems.Error()
}

// Each case is also given to the schema's form as a tool, which must judge it the same.
func TestTheOfficialSuite(t *testing.T) {
	paths, _ := filepath.Glob(tautest.Corpus(t, "jsonschema", "*.json"))
	judged, all := 0, 0
	for _, path := range paths {
		var groups []struct {
			Description string
			Schema      json.RawMessage
			Tests       []struct {
				Description string
				Data        json.RawMessage
				Valid       bool
			}
		}
		text, _ := os.ReadFile(path)
		if err := json.Unmarshal(text, &groups); err != nil {
			t.Fatal(path, err)
		}
		for _, group := range groups {
			all += len(group.Tests)
			s, err := Compile(group.Schema)
			if err != nil {
				t.Logf("%s: %s: refused: %v", filepath.Base(path), group.Description, err)
				continue
			}
			tool := compiled(t, string(s.Parameters()))
			for _, c := range group.Tests {
				judged++
				name := filepath.Base(path) + ": " + group.Description + ": " + c.Description
				if problems := s.Validate(c.Data); (problems == nil) != c.Valid {
					t.Errorf("%s: %v", name, problems)
				}
				if !s.wrapped {
					continue
				}
				arguments := fmt.Appendf(nil, `{"value":%s}`, c.Data)
				_, problems := s.Answer(arguments)
				_, decoded := Restore(s.Parameters(), arguments) // which may mend an invalid answer, such as "1" for 1
				if decoded && c.Valid {
					t.Errorf("%s: a valid answer was changed", name)
				}
				if !decoded && (problems == nil) != c.Valid || (tool.Validate(arguments) == nil) != c.Valid {
					t.Errorf("%s: differs as %s", name, s.Parameters())
				}
			}
		}
	}
	t.Logf("judged %d of %d", judged, all)
	if judged < 1200 {
		t.Errorf("only %d of %d cases were judged", judged, all)
	}
}

func TestProblemsSayWhereAndWhat(t *testing.T) {
	const union = `{"oneOf":[{"properties":{"t":{"const":"a"},"n":{"type":"integer"}}},{"properties":{"t":{"const":"b"}}}]}`
	for _, c := range [][3]string{
		{`{"items":{"properties":{"a b":{"type":"integer"}}}}`, `[{},{"a b":"7"}]`, `$[1]["a b"]: must be an integer, not the string "7"`},
		{`{"required":["a"],"properties":{"a":{}},"additionalProperties":false}`, `{"A":1}`,
			"$.A: is not allowed; the properties are a\n$: lacks the required property \"a\""},
		{`{"enum":["low","high"]}`, `"mid"`, `$: must be one of ["low", "high"], not the string "mid"`},
		{`{"anyOf":[{"type":"string"},{"type":"null"}]}`, `3`, `$: must be a string or null, not 3`},
		{`{"anyOf":[{"type":"string","minLength":2},{"type":"null"}]}`, `"é"`, `$: must have at least 2 characters, not 1`},
		{union, `{"t":"a","n":1.5}`, `$.n: must be an integer, not 1.5`},
		{union, `{"t":"c"}`, `$.t: must be "a" or "b", not the string "c"`},
		{`{"anyOf":[{"required":["a"]},{"required":["b"]}]}`, `{}`,
			`$: fits none of its alternatives; mend one of: $: lacks the required property "a"; or $: lacks the required property "b"`},
		{`{"type":"number","nullable":true,"minimum":1,"exclusiveMinimum":true}`, `1`, `$: must be more than 1, not 1`},
		{`{"type":"number","nullable":true}`, `null`, ``},
		{`{"items":{"type":"string","enum":["a"],"nullable":true}}`, `[null,"a"]`, ``},
		{`{"items":{"allOf":[{"type":"string"}],"nullable":true}}`, `[null,1]`, `$[1]: must be a string, not 1`},
		{`{"name":"n","strict":true,"enumDescriptions":["one"],"defaultSnippets":[],"enum":[1]}`, `1`, ``},
		{`{"name":"n","strict":true,"schema":{"type":"null"}}`, `0`, `$: must be null, not 0`},
		{`{"type":"json_schema","json_schema":{"name":"n","schema":{"$ref":"#/$defs/a","$defs":{"a":false}}}}`, `0`,
			`$: is not allowed`},
		{`{"dependencies":{"a":["b"],"b":false}}`, `{"a":1}`, `$: has "a", so it needs the property "b" too`},
		{"\uFEFF\r\n{\r\n\"type\": \"null\"\r\n}\r\n\r\n", `0`, `$: must be null, not 0`},

		{`true`, `{"a":{"b":1,"\u0062":2}}`, `$: the key $.a.b is given twice`},
		{`true`, "1\n2", `$: not valid JSON: line 2: invalid character '2' after top-level value`},
		{`true`, "\"\xff\"", `$: not UTF-8 text`},
		{`true`, strings.Repeat("[", 300) + strings.Repeat("]", 300), `$: nested more than 200 deep`},

		{`{"multipleOf":0.01}`, `19.99`, ``},
		{`{"multipleOf":0.01}`, `0.075`, `$: must be a multiple of 0.01, not 0.075`},
		{`{"multipleOf":7,"type":"integer"}`, `7e999`, ``},
		{`{"multipleOf":7,"type":"integer"}`, `7e999999999`, `$: the number at $ has too many digits, or too large an exponent`},
		{`{"maximum":9007199254740992}`, `9007199254740993`, `$: must be at most 9007199254740992, not 9007199254740993`},
		{`{"uniqueItems":true}`, `[12345678901234567890,12345678901234567891,-0,0.0e5]`, `$[3]: repeats item 2, and the items must differ`},
	} {
		if got := said(compiled(t, c[0]).Validate([]byte(c[1]))); got != c[2] {
			t.Errorf("%s on %.80s:\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

// doubling returns a schema of 40 levels, each of which uses the next twice.
func doubling(level string) string {
	var defs []string
	for i := range 40 {
		next := fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)
		defs = append(defs, fmt.Sprintf(`"d%d":%s`, i, strings.ReplaceAll(level, "NEXT", next)))
	}
	return `{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `,"d40":true}}`
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		``:                                     "not valid JSON: line 1",
		"{\r\n\"type\": \"null\",\r\n}":        "not valid JSON: line 3",
		`[]`:                                   "$: a schema must be an object",
		`{"type":"null","type":"string"}`:      "$.type is given twice",
		`{"properties":{"a":{"minlength":1}}}`: `$.properties.a.minlength: cannot enforce the keyword "minlength"`,
		`{"name":{"type":"string"}}`:           `the keyword "name"`,
		`{"schema":{},"required":["a"]}`:       `the keyword "schema"`,
		`{"$recursiveRef":"#"}`:                `"$recursiveRef"`,
		`{"type":"int"}`:                       `$.type: "int" is no type`,
		`{"required":true}`:                    "$.required: must be an array",
		`{"minItems":-1}`:                      "$.minItems: must be a whole number",
		`{"multipleOf":0}`:                     "$.multipleOf: must be a number above 0",
		`{"anyOf":[]}`:                         "$.anyOf: must not be empty",
		`{"pattern":"(a)\\1"}`:                 "$.pattern: cannot enforce",
		`{"pattern":"[\\s"}`:                   "missing ]",
		`{"pattern":"(?s:.)"}`:                 "not supported",
		`{"$ref":"other.json"}`:                "nothing is fetched",
		`{"$ref":"#/$defs/gone"}`:              "leads nowhere",
		`{"$ref":"#"}`:                         "is cyclic",

		`{"$defs":{"a":{"allOf":[{"$ref":"#/$defs/b"}]},"b":{"not":{"$ref":"#/$defs/a"}}}}`: "$.$defs.a: is cyclic",

		doubling(`{"anyOf":[NEXT,NEXT]}`):              "is too complex",
		doubling(`{"properties":{"a":NEXT,"b":NEXT}}`): "is too complex",
		strings.Repeat(" ", MaxSize) + "{}":            "larger than 1 MiB",
	} {
		if _, err := Compile([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", text, err, want)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	many := "[" + strings.Repeat("1,", 5000) + "1]"
	if n := format.Lines(said(compiled(t, `{"items":{"type":"string"}}`).Validate([]byte(many)))); n != maxProblems {
		t.Errorf("%d problems", n)
	}
	deep := strings.Repeat("[", 150) + "1" + strings.Repeat("]", 150)
	recursive := compiled(t, `{"type":"array","anyOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"},"minItems":1}]}`)
	if got := said(recursive.Validate([]byte(deep))); !strings.Contains(got, "fits none") {
		t.Errorf("a recursive union gave %s", got)
	}
	long := `"` + strings.Repeat("a", 100_000) + `"`
	if got := said(compiled(t, `{"pattern":"^(a+)+b"}`).Validate([]byte(long))); !strings.Contains(got, "must match") {
		t.Errorf("nested repeats gave %s", got)
	}
	// Under "not", running out of steps must not pass for a mismatch.
	if got := said(compiled(t, `{"not":{"pattern":"(?=a*b)"}}`).Validate([]byte(long))); !strings.Contains(got, "too long") {
		t.Errorf("a quadratic lookahead gave %s", got)
	}
}

// The files in testdata are as Zod 4.6, zod-to-json-schema 3.25 and Pydantic 2.13 wrote them.
func TestWhatGeneratorsWrite(t *testing.T) {
	for file, cases := range map[string][][3]string{ // a property, a good value and a bad one
		"zod4.json": {
			{"email", `"a.b@example.com"`, `"a..b@example.com"`},
			{"at", `"2024-02-29T10:00:00+01:00"`, `"2023-02-29T10:00:00Z"`},
			{"took", `"P1DT2H"`, `"P1DT"`},
			{"host", `"example.com"`, `"` + strings.Repeat("a.", 130) + `a"`},
			{"pass", `"abc1"`, `"ab c1"`},
			{"price", `0.07`, `0.075`},
			{"pair", `["a",1]`, `["a",1,2]`},
			{"map", `{"abc":true}`, `{"abcd":true}`},
			{"kind", `{"t":"bug","line":3}`, `{"t":"bug","text":""}`},
			{"tree", `{"name":"a","children":[{"name":"b","children":[]}]}`, `{"name":"a","children":[{"name":"b"}]}`},
		},
		"zod3.json": {
			{"end", `1`, `0`},
			{"pair", `["a",1,true]`, `["a",1,2]`},
			{"tags", `["a","b"]`, `["a","a"]`},
		},
		"pydantic.json": {
			{"severity", `"low"`, `"mid"`},
			{"price", `"123.45"`, `"."`},
			{"opt", `null`, `1`},
			{"kind", `{"t":"note","text":""}`, `{"t":"bug","line":0}`},
			{"tree", `{"name":"a","children":[{"name":"b"}]}`, `{"name":"a","children":[{}]}`},
		},
	} {
		text, err := os.ReadFile(filepath.Join("testdata", file))
		if err != nil {
			t.Fatal(err)
		}
		s := compiled(t, string(text))
		if s.wrapped {
			t.Errorf("%s describes an object, but is wrapped", file)
		}
		for _, form := range []*Schema{s, compiled(t, string(s.Parameters()))} {
			for _, c := range cases {
				good := form.Validate(fmt.Appendf(nil, `{%q:%s}`, c[0], c[1]))
				bad := form.Validate(fmt.Appendf(nil, `{%q:%s}`, c[0], c[2]))
				if good != nil || !strings.HasPrefix(said(bad), "$."+c[0]) {
					t.Errorf("%s: %s: the good value gave %v, and the bad one %v", file, c[0], good, bad)
				}
			}
		}
	}
}

func TestAnErrorInAPatternQuotesOnlyWhatWasWritten(t *testing.T) {
	for source, want := range map[string]string{
		`(?=a.`: "missing closing )",
		`\s)`:   "unexpected )",
		`[z-a]`: `invalid character class range: "z-a"`,
	} {
		if _, err := compilePattern(source); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestPatternsAreJavaScripts(t *testing.T) {
	for _, c := range [][3]string{ // a pattern, a text that it matches and one that it does not
		{`(?<=\$)\d+`, "a $5", "a 5"},
		{`(?<!-)\b\d`, "a 5", "-5"},
		{`^(?:(?!ab).)*$`, "ba", "cab"},
		{`^(?=(?!a).)`, "b", "a"},
		{`^\s[^\S]$`, "\u00a0\ufeff", " a"},
		{`^.$`, "😀", "\r"},
		{`^a$`, "a", "a\n"},
		{`^[^]\uD83D\uDE00\u{41}[\u0061-\u0063]$`, "\n😀Ab", "\n😀Ad"},
		{`^(?<year>\d{4})[[\]()]$`, "2024(", "2024a"},
		{`a|[]`, "a", "b"},
		{`^\p{Script=Greek}\p{Letter}$`, "αé", "aé"},
		{`(?i)^(?!X)[a-z]\Z`, "A", "x"},
	} {
		p, err := compilePattern(c[0])
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		b := budget(maxSteps)
		if !p.matches(c[1], &b) || p.matches(c[2], &b) {
			t.Errorf("%s must match %q and not %q", c[0], c[1], c[2])
		}
	}
}

func TestAsATool(t *testing.T) {
	object := `{"type":"object","properties":{"b":{"maximum":1.50},"a":{"$ref":"#"}}}`
	if got := string(compiled(t, object).Parameters()); got != object {
		t.Errorf("an object schema became %s", got)
	}
	list := compiled(t, `{"type":"array","items":{"anyOf":[{"$ref":"#"},{"$ref":"#/$defs/n"}]},"$defs":{"n":{"const":{"$ref":"#"}}}}`)
	want := `{"type":"object","$defs":{"n":{"const":{"$ref":"#"}}},"properties":{"value":{"type":"array",` +
		`"items":{"anyOf":[{"$ref":"#/properties/value"},{"$ref":"#/$defs/n"}]}}},"required":["value"],"additionalProperties":false}`
	if got := string(list.Parameters()); got != want {
		t.Errorf("an array schema became %s", got)
	}
	union := compiled(t, `{"anyOf":[{"type":"object","required":["a"]},{"type":"number"}]}`)
	for _, c := range []struct {
		s               *Schema
		arguments, want string
	}{
		{compiled(t, object), "{\n\"value\": 1.0e0}", `{"value":1.0e0}`},
		{list, `{"value": [ [] ]}`, `[[]]`},
		{list, `{"value":[1]}`, `$.value[0]: must be an array or {"$ref":"#"}, not 1`},
		{list, `{"items":[]}`, `$: must be an object whose one property, "value", is the answer`},
		{union, `{"a":1}`, `{"a":1}`},
		{union, `{"value":{"a":1}}`, `{"a":1}`},
	} {
		answer, problems := c.s.Answer([]byte(c.arguments))
		if got := string(answer) + said(problems); got != c.want {
			t.Errorf("%s: got %s, want %s", c.arguments, got, c.want)
		}
	}
}

func FuzzValidate(f *testing.F) {
	f.Add(`{"items":{"anyOf":[{"$ref":"#"},{"multipleOf":0.5}]},"unevaluatedItems":false}`, `[[1.5],2]`)
	f.Add(`{"$id":"a","$dynamicAnchor":"x","patternProperties":{"^(?!b)":{"$dynamicRef":"a#x"}}}`, `{"a":{"b":1}}`)
	f.Add(`{"if":{"enum":[1]},"else":{"contains":{"$ref":"#/if"}},"oneOf":[true,{"type":"null"}]}`, `[1]`)
	f.Fuzz(func(t *testing.T, text, answer string) {
		s, err := Compile([]byte(text))
		if err != nil {
			return
		}
		problems := s.Validate([]byte(answer))
		if list, ok := problems.(interface{ Unwrap() []error }); ok && len(list.Unwrap()) > maxProblems {
			t.Errorf("got too many problems: %v", problems)
		}
		if problems == nil && !json.Valid([]byte(answer)) {
			t.Errorf("got %v", problems)
		}
		if !json.Valid(s.Parameters()) {
			t.Errorf("the parameters are %s", s.Parameters())
		}
	})
}

// Where the two dialects agree, the search must agree with Go's.
func FuzzPattern(f *testing.F) {
	f.Add(`^(a|b*)+\b[c-e]{1,2}$`, "ab cd")
	f.Add(`(?<=a)(?!b)\u0063[^]`, "acc")
	shared := regexp.MustCompile(`^([a-e ^$|*+(){},0-3]|\\[bdw])*$`)
	f.Fuzz(func(t *testing.T, source, text string) {
		p, err := compilePattern(source)
		if err != nil {
			return
		}
		b := budget(1_000_000)
		got := p.matches(text, &b)
		peer, err := regexp.Compile(source)
		if err == nil && shared.MatchString(source) && !b.isSpent() && got != peer.MatchString(text) {
			t.Errorf("matched: %t", got)
		}
	})
}
