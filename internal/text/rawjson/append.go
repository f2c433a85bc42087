package rawjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// AppendString appends s as a JSON string. Invalid UTF-8 becomes U+FFFD. U+2028
// and U+2029 are escaped, because some clients split lines on them.
func AppendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(s); {
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(s[i:])
			if size > 1 && r != '\u2028' && r != '\u2029' {
				i += size
				continue
			}
		} else if r >= ' ' && r != '"' && r != '\\' {
			i++
			continue
		}
		dst = append(dst, s[start:i]...)
		switch r {
		case '"', '\\':
			dst = append(dst, '\\', byte(r))
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		case utf8.RuneError:
			dst = utf8.AppendRune(dst, r)
		default:
			dst = append(dst, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		}
		i += size
		start = i
	}
	return append(append(dst, s[start:]...), '"')
}

// AppendRaw appends a valid JSON value so that it is UTF-8 on one line, with
// U+2028 and U+2029 escaped. An empty value is null.
func AppendRaw(dst, value []byte) []byte {
	if len(value) == 0 {
		return append(dst, "null"...)
	}
	if bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0 {
		var compact bytes.Buffer
		if json.Compact(&compact, value) != nil {
			return append(dst, "null"...)
		}
		value = compact.Bytes()
	}
	if !utf8.Valid(value) {
		value = bytes.ToValidUTF8(value, []byte("\uFFFD"))
	}
	if bytes.Contains(value, []byte("\xe2\x80")) {
		value = bytes.ReplaceAll(value, []byte("\u2028"), []byte(`\u2028`))
		value = bytes.ReplaceAll(value, []byte("\u2029"), []byte(`\u2029`))
	}
	return append(dst, value...)
}

// A Builder is JSON under construction, used like append:
//
//	rawjson.Builder(dst).Open().String("type", "text").Close()
//
// Keys are written as given, so they must need no escaping.
type Builder []byte

// Open starts an object.
func (b Builder) Open() Builder { return append(b, '{') }

// Close ends an object.
func (b Builder) Close() Builder { return append(b, '}') }

// Key starts a member of the open object. The caller appends its value.
func (b Builder) Key(key string) Builder {
	b = append(b.separate(), '"')
	b = append(b, key...)
	return append(b, '"', ':')
}

// AnyKey is like Key, for a key that may need escaping.
func (b Builder) AnyKey(key string) Builder {
	b = AppendString(b.separate(), key)
	return append(b, ':')
}

// separate adds a comma, unless the open object is still empty.
func (b Builder) separate() Builder {
	if b[len(b)-1] == '{' {
		return b
	}
	return append(b, ',')
}

// String adds a string member.
func (b Builder) String(key, value string) Builder { return AppendString(b.Key(key), value) }

// OptString adds a string member unless it is empty.
func (b Builder) OptString(key, value string) Builder {
	if value == "" {
		return b
	}
	return b.String(key, value)
}

// NullString adds a string member, or null if it is empty.
func (b Builder) NullString(key, value string) Builder {
	if value == "" {
		return b.Raw(key, nil)
	}
	return b.String(key, value)
}

// Int adds a whole number.
func (b Builder) Int(key string, value int) Builder {
	return strconv.AppendInt(b.Key(key), int64(value), 10)
}

// Float adds a number. JSON has no NaN or infinity, so those are written as 0.
func (b Builder) Float(key string, value float64) Builder {
	if value == 0 || math.IsNaN(value) || math.IsInf(value, 0) {
		return append(b.Key(key), '0')
	}
	return strconv.AppendFloat(b.Key(key), value, 'f', -1, 64)
}

// Bool adds true or false.
func (b Builder) Bool(key string, value bool) Builder { return strconv.AppendBool(b.Key(key), value) }

// Raw adds a member whose value is valid JSON already; see [AppendRaw].
func (b Builder) Raw(key string, value []byte) Builder { return AppendRaw(b.Key(key), value) }

// OptRaw is like Raw but leaves out an empty value.
func (b Builder) OptRaw(key string, value []byte) Builder {
	if len(value) == 0 {
		return b
	}
	return b.Raw(key, value)
}

// Members adds the members of object, which has no space around its braces.
func (b Builder) Members(object []byte) Builder {
	if len(object) <= len("{}") {
		return b
	}
	return append(b.separate(), object[1:len(object)-1]...)
}

// Without adds the members of a valid object, except for those with some keys. Any other value adds nothing.
func (b Builder) Without(object []byte, keys ...string) Builder {
	_ = Object(object, func(key, value []byte) {
		if !slices.Contains(keys, string(key)) {
			b = append(b.AnyKey(string(key)), value...)
		}
	})
	return b
}

// AppendArray appends items as an array, each written by appendItem.
func AppendArray[T any](dst []byte, items []T, appendItem func(item T, dst []byte) []byte) []byte {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendItem(item, dst)
	}
	return append(dst, ']')
}

// EscapeControls escapes the characters that JSON allows in a string but a terminal
// would obey: DEL, the C1 controls and the bidirectional overrides.
func EscapeControls(text string) string {
	isControl := func(r rune) bool { return r >= 0x7f && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if isControl(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
