package search

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// MayMatchJSON reports whether p could match in a string of the JSON text, without
// decoding it. False is certain, even if the strings are searched with their
// escape sequences, control characters and bidirectional overrides taken out.
func (p *Pattern) MayMatchJSON(text []byte) bool {
	return p.inJSON().index(text) >= 0 || hasOddEscape(text) || hasHiddenCharacter(text)
}

// hasOddEscape reports whether text has any escape but the plain four, and so
// could spell or interrupt a literal in a way that the finder does not know.
func hasOddEscape(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 || i+1 == len(text) {
			return false
		}
		switch text[i+1] {
		case 'n', 't', '"', '\\':
			text = text[i+2:]
		default:
			return true
		}
	}
}

// hasHiddenCharacter looks for the controls that JSON lets stand unescaped, by
// their first bytes: DEL, the C1 set, and those that turn the direction of text.
func hasHiddenCharacter(text []byte) bool {
	for _, first := range [...]byte{0x7f, 0xc2, 0xe2} {
		for rest := text; len(rest) > 0; {
			i := bytes.IndexByte(rest, first)
			if i < 0 {
				break
			}
			r, size := utf8.DecodeRune(rest[i:])
			if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
				return true
			}
			rest = rest[i+size:]
		}
	}
	return false
}
