package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sort"
	"strings"

	"tau/internal/text/format"
	"tau/internal/text/rawjson"
)

// parseArguments returns a compact object, or {} and what is wrong with text.
// It repairs only mistakes that leave no doubt about what the model meant, and never
// completes a call that was cut short. A key that one object repeats stays
// repeated, for the loop to refuse.
func parseArguments(text string) (arguments json.RawMessage, problem string) {
	text = strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD"))
	if text == "" || text == "null" {
		return []byte("{}"), ""
	}
	if object, ok := compactObject([]byte(text)); ok {
		return object, ""
	}
	if object, ok := repairArguments(text); ok {
		return object, ""
	}
	return []byte("{}"), describeSyntaxError(text)
}

func repairArguments(text string) (object []byte, ok bool) {
	if text[0] == '"' && json.Valid([]byte(text)) { // encoded twice
		text = rawjson.String([]byte(text))
	}
	for _, version := range [][]byte{[]byte(text), escapeInvalid(text)} {
		if object, ok := mergeObjects(version); ok {
			return object, true
		}
	}
	return compactObject(escapeInvalid(lastSnapshot(text)))
}

// escapeInvalid escapes what a string may not hold bare: a control character, or
// a backslash that starts no escape, as in a regular expression.
func escapeInvalid(text string) []byte {
	out := make([]byte, 0, len(text))
	inString := false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '"':
			inString = !inString
			out = append(out, c)
		case inString && c == '\\' && startsEscape(text[i+1:]):
			out = append(out, c, text[i+1])
			i++
		case inString && c == '\\':
			out = append(out, `\\`...)
		case inString && c < ' ':
			quoted := rawjson.AppendString(nil, text[i:i+1])
			out = append(out, quoted[1:len(quoted)-1]...)
		default:
			out = append(out, c)
		}
	}
	return out
}

// startsEscape reports whether a backslash before rest is a valid escape. In text
// that needs repair, \b is a word boundary and not a backspace.
func startsEscape(rest string) bool {
	if len(rest) >= len("u0000") && rest[0] == 'u' {
		return strings.Trim(rest[1:5], "0123456789abcdefABCDEF") == ""
	}
	return rest != "" && strings.IndexByte(`"\/fnrt`, rest[0]) >= 0
}

// mergeObjects makes one object of several in a row. Gateways send {} before the
// arguments, or all of them again after their pieces. Objects that disagree on a
// key may be two calls, and are not merged.
func mergeObjects(text []byte) (object []byte, ok bool) {
	merged := newObject()
	earlier := make(map[string][]byte)
	found := false
	for {
		text = bytes.TrimLeft(text, ", \t\r\n")
		values := json.NewDecoder(bytes.NewReader(text))
		var value json.RawMessage
		err := values.Decode(&value)
		text = text[len(value):]
		switch {
		case err == io.EOF && found:
			return compactObject(merged.closeObject())
		case err != nil:
			return nil, false
		case string(value) == "null" || string(value) == `""`:
			continue
		case value[0] != '{':
			return nil, false
		}
		found = true
		agrees := true
		eachMember(value, func(key, member []byte) {
			if old, repeated := earlier[string(key)]; repeated {
				agrees = agrees && sameValue(old, member)
			} else {
				merged.add(`?:?`, string(key), member)
			}
		})
		if !agrees {
			return nil, false
		}
		eachMember(value, func(key, member []byte) { earlier[string(key)] = member })
	}
}

// sameValue reports whether a and b are valid JSON with one meaning.
func sameValue(a, b []byte) bool {
	decode := func(text []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it is valid
		return value
	}
	return json.Valid(a) && json.Valid(b) && reflect.DeepEqual(decode(a), decode(b))
}

// lastSnapshot returns the object that text ends in, if all before it are starts
// of that object, or else "". Some gateways send the arguments so far in each piece.
func lastSnapshot(text string) string {
	const maxTries = 64
	end := len(text)
	for range maxTries {
		end = strings.LastIndex(text[:end], `{"`)
		if end <= 0 {
			break
		}
		if whole := text[end:]; isMadeOfPrefixes(text[:end], whole) && json.Valid(escapeInvalid(whole)) {
			return whole
		}
	}
	return ""
}

// isMadeOfPrefixes reports whether text is made of prefixes of whole.
func isMadeOfPrefixes(text, whole string) bool {
	for text != "" {
		n := 0
		for n < min(len(text), len(whole)) && text[n] == whole[n] {
			n++
		}
		if n == 0 {
			return false
		}
		text = text[n:]
	}
	return true
}

// describeSyntaxError quotes the place where text goes wrong. The model sees its call
// as {}, so the quotation is all that it has to go by.
func describeSyntaxError(text string) string {
	const quoteMargin = 100
	err := json.Unmarshal(escapeInvalid(text), new(json.RawMessage))
	fault, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return "the arguments are not a JSON object: " + format.Around(text, 0, quoteMargin)
	}
	// The offset counts the escapes that were added.
	at := sort.Search(len(text), func(n int) bool { return int64(len(escapeInvalid(text[:n]))) >= fault.Offset })
	place := fmt.Sprintf("at byte %d of %d: %s", at, len(text), format.Around(text, at, quoteMargin))
	return fmt.Sprintf("the arguments are not valid JSON: %v, %s", err, place)
}
