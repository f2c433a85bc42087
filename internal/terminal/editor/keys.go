// Package editor handles what the user types in the terminal frontend. A [Decoder] turns raw input into keys, and
// an [Editor] or a [List] acts on them. Any input is safe to show: control characters stay in the text but are
// drawn as symbols.
package editor

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A Key is a named key such as "enter", "ctrl+a" or "alt+left", or else text
// that was typed or pasted. Modifiers come in the order ctrl, alt, shift.
type Key struct {
	Name string
	Text string
}

const (
	esc        = 0x1b
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"

	maxSequence = 64 // no key is longer

	escapeWait = 30 * time.Millisecond // how long to wait before a lone ESC counts as the Esc key
	pasteWait  = 3 * time.Second       // how long to wait for the end of a paste before giving up
)

// A Decoder finds keys in input that may arrive cut at any byte.
type Decoder struct {
	pending  []byte
	pasting  bool
	searched int // bytes of the paste known not to start its closing mark
}

// Feed returns the keys that input completes.
func (d *Decoder) Feed(input []byte) (keys []Key) {
	d.pending = append(d.pending, input...)
	for len(d.pending) > 0 {
		key, size := d.next()
		if size == 0 {
			break
		}
		d.pending = d.pending[size:]
		if key != (Key{}) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Wait returns how long to wait for more input before calling Flush, or 0 if
// nothing is unfinished.
func (d *Decoder) Wait() time.Duration {
	switch {
	case d.pasting:
		return pasteWait
	case len(d.pending) > 0:
		return escapeWait
	}
	return 0
}

// Flush returns what the unfinished input means if no more is coming.
func (d *Decoder) Flush() []Key {
	pending := string(d.pending)
	pasting := d.pasting
	*d = Decoder{}
	switch {
	case pasting:
		return []Key{{Text: pending}}
	case pending == "\x1b":
		return []Key{{Name: "esc"}}
	case pending == "\x1b\x1b":
		return []Key{{Name: "esc"}, {Name: "esc"}}
	case pending != "" && pending[0] != esc:
		d.pending = []byte(pending) // the rest of a character is always worth waiting for
	}
	return nil
}

// next returns the first pending key and its size, which is 0 if it is unfinished.
func (d *Decoder) next() (key Key, size int) {
	if d.pasting {
		return d.finishPaste()
	}
	if bytes.HasPrefix(d.pending, []byte(pasteStart)) {
		d.pasting = true
		return Key{}, len(pasteStart)
	}
	if d.pending[0] == esc {
		return escapeKey(d.pending)
	}
	if name := controlKey(d.pending[0]); name != "" {
		return Key{Name: name}, 1
	}
	for size < len(d.pending) && controlKey(d.pending[size]) == "" && utf8.FullRune(d.pending[size:]) {
		_, bytes := utf8.DecodeRune(d.pending[size:])
		size += bytes
	}
	return Key{Text: string(d.pending[:size])}, size
}

func (d *Decoder) finishPaste() (key Key, size int) {
	end := bytes.Index(d.pending[d.searched:], []byte(pasteEnd))
	if end < 0 {
		d.searched = max(len(d.pending)-len(pasteEnd), 0)
		return Key{}, 0
	}
	end += d.searched
	d.pasting = false
	d.searched = 0
	return Key{Text: string(d.pending[:end])}, end + len(pasteEnd)
}

// controlKey returns the name of the key that sends a control byte, or "".
func controlKey(b byte) string {
	switch {
	case b == '\r':
		return "enter"
	case b == '\t':
		return "tab"
	case b == esc:
		return "esc"
	case b == 0x7f || b == '\b':
		return "backspace"
	case b < ' ':
		return "ctrl+" + string(unicode.ToLower(rune(b+'@')))
	}
	return ""
}

// escapeKey reads the key at the start of input, which begins with ESC. The key
// is empty for a sequence that is none, and the size 0 if it is unfinished.
func escapeKey(input []byte) (key Key, size int) {
	switch {
	case !utf8.FullRune(input[1:]):
		return Key{}, 0
	case input[1] == '[' || input[1] == 'O':
		return sequenceKey(input)
	case input[1] == esc: // some terminals send Alt+Up as ESC and then Up
		if len(input) == 2 || len(input) == 3 && input[2] == '[' {
			return Key{}, 0
		}
		if input[2] == '[' && input[3] >= 'A' && input[3] <= 'D' {
			return Key{Name: "alt+" + letterKeys[input[3]]}, 4
		}
		return Key{Name: "esc"}, 1
	}
	r, size := utf8.DecodeRune(input[1:])
	name := cmp.Or(controlKey(input[1]), string(r))
	if strings.HasPrefix(name, "ctrl+") {
		return Key{Name: "esc"}, 1
	}
	return Key{Name: "alt+" + name}, 1 + size
}

// sequenceKey reads a CSI or SS3 sequence. Its results are those of escapeKey.
func sequenceKey(input []byte) (key Key, size int) {
	for i := 2; i < len(input); i++ {
		b := input[i]
		switch {
		case b >= '@' && b <= '~':
			return parameterKey(string(input[2:i]), b), i + 1
		case b < ' ' || b > '~' || i == maxSequence:
			return Key{}, i
		}
	}
	return Key{}, 0
}

// The names of keys by the last letter of their sequence, by the number before a ~, and by the private codes that
// kitty gives to the keypad, counted from firstKeypadCode.
var (
	letterKeys = [...]string{'A': "up", 'B': "down", 'C': "right", 'D': "left", 'H': "home", 'F': "end",
		'Z': "shift+tab", 'M': "enter"}
	tildeKeys  = [...]string{1: "home", 3: "delete", 4: "end", 5: "pageup", 6: "pagedown", 7: "home", 8: "end"}
	keypadKeys = [...]string{"enter", 3: "left", "right", "up", "down", "pageup", "pagedown", "home", "end", 12: "delete"}
)

const firstKeypadCode = 57414

// lookUp returns names[i], or "" if there is no such name.
func lookUp(names []string, i int) string {
	if i < 0 || i >= len(names) {
		return ""
	}
	return names[i]
}

// A sequence's modifier parameter is one more than the sum of these bits.
const (
	shift = 1 << iota
	alt
	ctrl

	systemModifiers = 8 | 16 | 32 // super, hyper and meta, which tau binds nothing to
	lockModifiers   = 64 | 128    // Caps Lock and Num Lock, which do not change what a key means
)

// parameterKey reads the forms CSI 1;mod letter and CSI number;mod ~, and the two forms of extended keys:
// xterm's CSI 27;mod;code ~ and kitty's CSI code:shifted:base;mod u.
func parameterKey(parameters string, final byte) Key {
	var numbers [3][3]int
	for i, field := range strings.SplitN(parameters, ";", len(numbers)) {
		for j, part := range strings.SplitN(field, ":", len(numbers[i])) {
			numbers[i][j], _ = strconv.Atoi(part) // a missing number is 0
		}
	}
	modifiers := (max(numbers[1][0], 1) - 1) &^ lockModifiers
	switch {
	case modifiers&systemModifiers != 0:
		return Key{}
	case final == 'u':
		return extendedKey(kittyCode(numbers[0], modifiers), modifiers)
	case final == '~' && numbers[0][0] == 27:
		return extendedKey(numbers[2][0], modifiers)
	case final == '~':
		return withModifiers(lookUp(tildeKeys[:], numbers[0][0]), modifiers)
	}
	return withModifiers(lookUp(letterKeys[:], int(final)), modifiers)
}

// kittyCode chooses among a key's own code, its code with Shift, and its code on a US keyboard.
func kittyCode(codes [3]int, modifiers int) int {
	own, shifted, base := codes[0], codes[1], codes[2]
	switch {
	case own > unicode.MaxASCII && base != 0 && modifiers&(ctrl|alt) != 0: // Ctrl+C on a Cyrillic layout
		return base
	case shifted != 0 && modifiers&shift != 0:
		return shifted
	}
	return own
}

// extendedKey decodes a key that was sent in an extended form. A key that also exists without extended keys keeps
// its usual meaning, so turning them on only adds keys, such as Shift+Enter.
func extendedKey(code, modifiers int) Key {
	if code <= 0 || code > unicode.MaxRune {
		return Key{}
	}
	r := rune(code)
	switch {
	case r == '\r' && modifiers == ctrl:
		return Key{Name: "enter"}
	case unicode.IsControl(r):
		return withModifiers(controlKey(byte(r)), modifiers)
	case unicode.Is(unicode.Co, r):
		return withModifiers(lookUp(keypadKeys[:], code-firstKeypadCode), modifiers)
	case modifiers&(ctrl|alt) == 0 && modifiers&shift != 0:
		return Key{Text: string(unicode.ToUpper(r))}
	case modifiers&(ctrl|alt) == 0:
		return Key{Text: string(r)}
	}
	modifiers &^= shift // it is in the character already
	r = unicode.ToLower(r)
	switch {
	case modifiers == ctrl && strings.ContainsRune("[mih", r): // Esc, Enter, Tab and Backspace
		return Key{Name: controlKey(byte(r) & 0x1f)} // Ctrl keeps the low five bits
	case modifiers&ctrl != 0 && r == '/':
		r = '_'
	}
	return withModifiers(string(r), modifiers)
}

func withModifiers(name string, modifiers int) Key {
	if name == "" {
		return Key{}
	}
	for bit, prefix := range []string{"shift+", "alt+", "ctrl+"} {
		if modifiers&(1<<bit) != 0 && !strings.HasPrefix(name, prefix) {
			name = prefix + name
		}
	}
	return Key{Name: name}
}
