package secret

import (
	"io"
	"strings"
)

// Writer returns a writer that masks keys on their way to w, also one that is
// split between writes. It holds back only what may be the start of a key.
// Close writes that out, and leaves w open.
func (s *Set) Writer(w io.Writer) io.WriteCloser { return &maskingWriter{set: s, w: w} }

type maskingWriter struct {
	set  *Set
	w    io.Writer
	held string
}

func (m *maskingWriter) Write(data []byte) (int, error) {
	text := m.held + string(data)
	end := m.set.safeCut(text)
	m.held = strings.Clone(text[end:])
	if _, err := io.WriteString(m.w, m.set.MaskText(text[:end])); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (m *maskingWriter) Close() error {
	_, err := io.WriteString(m.w, m.set.MaskText(m.held))
	m.held = ""
	return err
}

// safeCut returns the last place in text that is inside no key, whatever follows.
func (s *Set) safeCut(text string) int {
	cut := len(text)
	for moved := true; moved; {
		moved = false
		for _, k := range s.load() {
			for start := max(0, cut-len(k.text)+1); start < cut; start++ {
				if strings.HasPrefix(text[start:], k.text) || strings.HasPrefix(k.text, text[start:]) {
					cut = start
					moved = true
				}
			}
		}
		if len(text)-cut > maxHeld { // keys that overlap without end
			return cut + maxHeld/2
		}
	}
	return cut
}

const maxHeld = 64 << 10
