package session

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// valid agrees with encoding/json's Valid, and is several times as fast on the
// long strings that make up most of a session. The functions below return the
// offset after what they read, or -1.
func valid(data []byte) bool {
	const maxDepth = 10000 // as in encoding/json
	end := validValue(data, skipSpace(data, 0), maxDepth)
	return end >= 0 && skipSpace(data, end) == len(data)
}

func validValue(data []byte, i, depth int) int {
	switch byteAt(data, i) {
	case '"':
		return validString(data, i)
	case '{':
		return validContainer(data, i, '}', depth)
	case '[':
		return validContainer(data, i, ']', depth)
	case 't':
		return validWord(data, i, "true")
	case 'f':
		return validWord(data, i, "false")
	case 'n':
		return validWord(data, i, "null")
	}
	return validNumber(data, i)
}

func validContainer(data []byte, i int, closer byte, depth int) int {
	if depth == 0 {
		return -1
	}
	if i = skipSpace(data, i+1); byteAt(data, i) == closer {
		return i + 1
	}
	for {
		if closer == '}' {
			if i = skipSpace(data, validString(data, i)); byteAt(data, i) != ':' {
				return -1
			}
			i = skipSpace(data, i+1)
		}
		switch i = skipSpace(data, validValue(data, i, depth-1)); byteAt(data, i) {
		case ',':
			i = skipSpace(data, i+1)
		case closer:
			return i + 1
		default:
			return -1
		}
	}
}

func validString(data []byte, i int) int {
	if byteAt(data, i) != '"' {
		return -1
	}
	for i++; ; {
		i = skipPlainText(data, i)
		switch c := byteAt(data, i); {
		case c == '"':
			return i + 1
		case c < ' ':
			return -1
		case c != '\\':
			i++
			continue
		}
		switch byteAt(data, i+1) {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			i += 2
		case 'u':
			if i += 6; i > len(data) || len(bytes.TrimLeft(data[i-4:i], "0123456789abcdefABCDEF")) > 0 {
				return -1
			}
		default:
			return -1
		}
	}
}

// skipPlainText steps eight bytes at a time up to a quote, a backslash or a
// control character. It leaves the last seven bytes of data to the caller.
func skipPlainText(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		w := binary.LittleEndian.Uint64(data[i:])
		// Subtracting n sets the high bit of a byte that is less than n.
		if found := ((w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones) | (w - ones*' ')) &^ w & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return i
}

func validWord(data []byte, i int, word string) int {
	if !bytes.HasPrefix(data[i:], []byte(word)) {
		return -1
	}
	return i + len(word)
}

func validNumber(data []byte, i int) int {
	if byteAt(data, i) == '-' {
		i++
	}
	if byteAt(data, i) == '0' {
		i++
	} else {
		i = validDigits(data, i)
	}
	if byteAt(data, i) == '.' {
		i = validDigits(data, i+1)
	}
	if c := byteAt(data, i); c == 'e' || c == 'E' {
		if i++; byteAt(data, i) == '+' || byteAt(data, i) == '-' {
			i++
		}
		i = validDigits(data, i)
	}
	return i
}

func validDigits(data []byte, i int) int {
	start := i
	for byteAt(data, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return -1
	}
	return i
}

func skipSpace(data []byte, i int) int {
	for c := byteAt(data, i); c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n'); c = byteAt(data, i) {
		i++
	}
	return i
}

// byteAt returns 0, which is valid nowhere, for an offset outside data.
func byteAt(data []byte, i int) byte {
	if uint(i) < uint(len(data)) {
		return data[i]
	}
	return 0
}
