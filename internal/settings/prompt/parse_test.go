package prompt

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"tau/test/assert"
)

func TestFrontMatterValues(t *testing.T) {
	for yaml, want := range map[string]string{
		"d: Use when: x":                        "Use when: x",
		"d: C# code # note":                     "C# code",
		"d: >-\n  one\n  two\n\n  three\ne: no": "one two\nthree",
		"d: | # note\n  one\n    # two\n":       "one\n  # two",
		"d: one\n  two":                         "one two",
		"d:\n  \"one\n  two\"":                  "one two",
		`d: "a \"b\" \u00e9 # c:\path" # note`:  `a "b" é # c:\path`,
		`d: 'it''s \n'`:                         `it's \n`,
		`d: "PDF" files`:                        `"PDF" files`,
		"d: [a] [b]":                            "[a] [b]",
		"# c\nm:\n  d: no\nl:\n- d: no\nd: yes": "yes",
		"d: 'open":                              "error: 2: d: the quote is never closed",
		"d: x\nstray":                           `error: 3: expected "name: value" in the front matter`,
	} {
		fields, body, err := parseDocument("--- \n" + yaml + "\n---\n\nBody\n---\n")
		if err != nil {
			assert.Same(t, "error: "+err.Error(), want)
			continue
		}
		assert.Same(t, fields["d"], want)
		assert.Same(t, body, "Body\n---")
	}
	if _, _, err := parseDocument("---\nd: x\n"); err == nil {
		t.Error("no error for front matter that never ends")
	}
}

func TestTemplateArguments(t *testing.T) {
	for _, c := range []struct{ body, args, want string }{
		{"[$1][$2][$3][$4]", `"" doesn't '$2'`, "[][doesn't][$2][]"},
		{"$1|$2|$3", `"the \"fast\" a\b"x 'open  end`, `the "fast" a\bx|'open|end`},
		{"$@|$ARGUMENTS|$0", "a\n b", "a b|a b|$0"},
		{"Do the job.", "skip  the 'tests'", "Do the job.\n\nskip  the 'tests'"},
		{"Spend $250, $1,000 or $9.99.", "less", "Spend $250, $1,000 or $9.99.\n\nless"},
		{"$1.go, $2, $99 and $100", "a b", "a.go, b,  and $100"},
		{"Fix: $RAW_ARGUMENTS", "f(\"a\",  '$1')\n\tg()", "Fix: f(\"a\",  '$1')\n\tg()"},
		{"${RAW_ARGUMENTS:-nothing}", "", "nothing"},
		{"${1:-x}|${2:-y z}|${@:-w}", "a", "a|y z|a"},
		{"${@:-w}|${ARGUMENTS:-$1}", "", "w|$1"},
		{"${@:2}|${@:0:2}|${@:9}|${@:2:0}|${@:3:99999999999999999999}", "a b c", "b c|a b|||c"},
		{"$HOME ${1} $", "a", "$HOME ${1} $\n\na"},
	} {
		got, err := document{body: c.body}.expand(c.args)
		assert.NoError(t, err)
		assert.Same(t, got, c.want)
	}
}

func TestExpansionIsBounded(t *testing.T) {
	if _, err := (document{body: strings.Repeat("$@", 100000)}).expand(strings.Repeat("x", 1<<20)); err == nil {
		t.Error("no error for an expansion of 100 GB")
	}
}

func FuzzFrontMatter(f *testing.F) {
	f.Add("a: >-\n  b\nc: 'd''e'\nf: \"\\u00e9\"\ng: |\n\th")
	f.Fuzz(func(t *testing.T, text string) {
		if _, body, err := parseDocument("---\n" + text + "\n---\nend"); err == nil && !strings.HasSuffix(body, "end") {
			t.Errorf("body = %q", body)
		}
		if utf8.ValidString(text) {
			fields, _, err := parseDocument("---\nd: " + strconv.Quote(text) + "\n---")
			assert.NoError(t, err)
			assert.Same(t, fields["d"], strings.TrimSpace(text))
		}
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add("$1 ${2:-x} ${@:1:2}", `a "b \" c" 'd`)
	f.Add("No placeholder.", "some words")
	f.Fuzz(func(t *testing.T, body, args string) {
		want := body
		if args != "" {
			want = strings.TrimLeft(body+"\n\n", "\n") + args
		}
		if got, err := (document{body: body}).expand(args); err == nil && !strings.Contains(body, "$") {
			assert.Same(t, got, want)
		}
		if got := splitArguments(args); !strings.ContainsAny(args, `"'`) && !slices.Equal(got, strings.Fields(args)) {
			t.Errorf("%q splits into %q", args, got)
		}
	})
}

func TestMentionsFollowMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"Use ``@no`` and @a":                    "a",
		"A stray ` before @a":                   "a",
		"`one\n@no` @a":                         "a",
		"```make``` builds it.\n@a":             "a",
		"- ```\n  @no\n  ```\n- @a":             "a",
		"> ~~~\n> @no\n> ~~~\n\n@a":             "a",
		"```\n```go\n@no\n```\n@a":              "a",
		`**@a**, "@b" and [@c](c)`:              "a|b|c",
		"|@a|@b|\n|-|-|\n":                      "a|b",
		`@pkg/__init__.py @my\_file @a\ b`:      "pkg/__init__.py|my_file|a b",
		"@~/a and @~/b, but not me@example.com": "~/a|~/b",
	} {
		assert.Equal(t, text, strings.Join(mentions(text), "|"), want)
	}
}
