package schema

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"tau/internal/text/rawjson"
)

// What \s, \S and a dot mean in JavaScript, whose dialect JSON Schema uses.
const (
	spaces    = `\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`
	nonSpaces = `\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
	dot = `[^\n\r\x{2028}\x{2029}]`
)

// The parts of a pattern that JavaScript and Go may read differently.
const (
	surrogatePair = `\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`
	propertyStart = `\\[pP]\{(?:Script|sc|General_Category|gc)=`
	escapeToken   = surrogatePair + `|\\u[[:xdigit:]]{4}|\\u\{|` + propertyStart + `|\\(?s:.)`
	classToken    = `\[(?:(?s:\\.|[^\]\\])*\])?`
	groupToken    = `\(\?(?:<?[=!]|P?<[^>]*>|i?:)?`
)

var (
	leadingFlags  = lazyRegexp(`^\(\?[ims]+\)`) // such as (?i), which Python allows
	patternTokens = lazyRegexp(escapeToken + "|" + classToken + "|" + groupToken + `|\.`)
	classTokens   = lazyRegexp(escapeToken + `|\[:?`)
)

func lazyRegexp(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// translate rewrites a pattern from JavaScript's dialect into Go's. Go has no lookarounds,
// so each becomes a group whose name says which kind it is.
func translate(source string) (string, error) {
	t := translator{flags: leadingFlags().FindString(source)}
	body := patternTokens().ReplaceAllStringFunc(source[len(t.flags):], t.token)
	return t.flags + body, t.err
}

type translator struct {
	flags string
	err   error
}

func (t *translator) token(token string) string {
	switch token {
	case ".":
		if !strings.Contains(t.flags, "s") {
			return dot
		}
	case "(?=":
		return "(?P<ahead>"
	case "(?!":
		return "(?P<not_ahead>"
	case "(?<=":
		return "(?P<behind>"
	case "(?<!":
		return "(?P<not_behind>"
	case "(?":
		t.err = errors.New(`it has a kind of "(?" group that is not supported`)
	case "[":
		t.err = errors.New("missing ]")
	case "[]":
		return `[^\x00-\x{10ffff}]`
	case "[^]":
		return `[\x00-\x{10ffff}]`
	case `\s`, `\S`:
		return "[" + t.escape(token) + "]"
	}
	switch {
	case token[0] == '\\':
		return t.escape(token)
	case token[0] == '[':
		return "[" + classTokens().ReplaceAllStringFunc(token[1:], t.classMember)
	case strings.HasSuffix(token, ">"): // nothing can refer to the name of a group
		return "(?:"
	}
	return token
}

func (t *translator) classMember(token string) string {
	switch token {
	case "[:":
		t.err = errors.New("a class such as [:alpha:] is not in JavaScript's dialect")
	case "[":
		return `\[`
	case `\b`:
		return `\x08`
	}
	return t.escape(token)
}

func (t *translator) escape(token string) string {
	switch letter := token[1]; {
	case letter == 's':
		return spaces
	case letter == 'S':
		return nonSpaces
	case letter == 'Z': // Python's end of text
		return `\z`
	case letter == 'Q':
		t.err = fmt.Errorf("%s is not in JavaScript's dialect", token)
	case letter == 'k', '1' <= letter && letter <= '9':
		t.err = errors.New("back references are not supported")
	case letter >= 0x80: // Go lets only ASCII be escaped
		return token[1:]
	case token == `\u{`:
		return `\x{`
	case letter == 'u' && len(token) == len(`\u0041`):
		return `\x{` + token[2:] + "}"
	case letter == 'u' && len(token) == len(`\ud83d\ude00`):
		return rawjson.String([]byte(`"` + token + `"`))
	case letter == 'p' && len(token) > 2, letter == 'P' && len(token) > 2: // Go takes the property's value alone
		return token[:len(`\p{`)]
	}
	return token
}
