package secret

import (
	"io"
	"sort"
	"strings"
	"unicode/utf8"

	"tau/internal/text/rawjson"
)

// Holds reports whether masking would change text.
func (s *Set) Holds(text string) bool { return len(s.In(text)) > 0 }

// In returns the secret at each place in text that masking would change.
func (s *Set) In(text string) (found []*Secret) {
	for _, span := range s.find(uncolour(text)) {
		found = append(found, span.secret)
	}
	return found
}

// MaskText returns text with [Mask] in place of every secret, even one with colour codes inside it
// and one of which a cut has left only a piece.
func (s *Set) MaskText(text string) string {
	return s.replace(text, s.find(uncolour(text)))
}

// HasMasked reports whether the set has masked anything yet, be it in a message, an error or a log.
func (s *Set) HasMasked() bool { return s != nil && s.hasMasked.Load() }

// replace is [Replace], and notes it for [Set.HasMasked].
func (s *Set) replace(text string, spans []Span) string {
	if len(spans) > 0 {
		s.hasMasked.Store(true)
	}
	return Replace(text, spans)
}

// MaskJSON returns JSON with its strings masked. If there is nothing to mask, it returns data itself.
func (s *Set) MaskJSON(data []byte) []byte {
	raw := string(data)
	if !strings.Contains(raw, `\u`) && !strings.Contains(raw, `\/`) && !s.Holds(raw) {
		return data // the index knows every other escape
	}
	var masked []byte
	copied := 0
	for rest := data; ; {
		_, literal, after := rawjson.CutString(rest)
		if literal == nil {
			break
		}
		rest = after
		text := rawjson.String(literal)
		if changed := s.MaskText(text); changed != text {
			masked = append(masked, data[copied:len(data)-len(after)-len(literal)]...)
			masked = rawjson.AppendString(masked, changed)
			copied = len(data) - len(after)
		}
	}
	if masked == nil {
		return data
	}
	return append(masked, data[copied:]...)
}

// Replace returns text with [Mask] in place of the spans, which are in order and do not overlap.
func Replace(text string, spans []Span) string {
	if len(spans) == 0 {
		return text
	}
	var masked strings.Builder
	copied := 0
	for _, span := range spans {
		masked.WriteString(text[copied:span.Start])
		masked.WriteString(Mask)
		copied = span.End
	}
	masked.WriteString(text[copied:])
	return masked.String()
}

// find returns the places of the secrets in the original text.
func (s *Set) find(text uncoloured) []Span {
	if s == nil {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	spans := s.index.find(text.visible)
	for i, span := range spans {
		spans[i].Start = text.source(span.Start)
		spans[i].End = text.source(span.End-1) + 1
	}
	return spans
}

// unfinished returns the offset in the original text from which more text could complete a secret.
// Unlike find, it may have to read every secret, so it is only for a text that can still grow.
func (s *Set) unfinished(text uncoloured) int {
	if s == nil {
		return text.source(len(text.visible))
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return text.source(s.index.unfinished(text.visible))
}

// uncoloured is a text without its colour codes, which programs such as grep put inside a secret.
type uncoloured struct {
	visible string
	codes   []removedCode
}

type removedCode struct{ at, total int } // its offset in visible, and the bytes removed up to there

func uncolour(text string) uncoloured {
	if !strings.Contains(text, "\x1b") {
		return uncoloured{visible: text}
	}
	var visible strings.Builder
	var codes []removedCode
	for rest := text; ; {
		before, code, found := strings.Cut(rest, "\x1b")
		visible.WriteString(before)
		if !found {
			return uncoloured{visible.String(), codes}
		}
		rest = code
		if strings.HasPrefix(code, "[") || strings.HasPrefix(code, "(") {
			rest = strings.TrimLeft(code[1:], "0123456789;:?")
			if rest == "" {
				return uncoloured{visible.String(), codes} // a Stream holds an unfinished code back
			}
			rest = rest[1:]
		} else if code == "" {
			return uncoloured{visible.String(), codes}
		}
		codes = append(codes, removedCode{visible.Len(), len(text) - len(rest) - visible.Len()})
	}
}

// source converts an offset in the visible text to one in the original.
func (u uncoloured) source(offset int) int {
	passed := sort.Search(len(u.codes), func(i int) bool { return u.codes[i].at > offset })
	if passed == 0 {
		return offset
	}
	return offset + u.codes[passed-1].total
}

// maxHeld bounds what a Stream holds back, in case secrets overlap without end.
const maxHeld = 64 << 10

// A Stream masks a text that arrives in chunks, in bounded memory. It holds back the end of a chunk
// that may be part of a secret. Up to three bytes of a secret's start can get through, because
// holding back so few would delay most chunks.
type Stream struct {
	Set *Set

	tail string // the end of the text so far, which is searched again with the next chunk
	sent int    // how much of tail has been returned
}

// Next returns the masked text that chunk completes.
func (s *Stream) Next(chunk string) string { return s.advance(chunk, false) }

// Flush returns the masked text that was held back, and resets the stream.
func (s *Stream) Flush() string { return s.advance("", true) }

func (s *Stream) advance(chunk string, isLast bool) string {
	text := s.tail + chunk
	plain := uncolour(text)
	spans := s.Set.find(plain)
	end := s.Set.unfinished(plain)
	for end > 0 && end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	ready := sort.Search(len(spans), func(i int) bool { return spans[i].End > end })
	if ready < len(spans) {
		end = min(end, spans[ready].Start)
	}
	keep := min(end, plain.source(max(0, len(plain.visible)-gramLength+1)))
	if isLast || len(text)-keep > maxHeld {
		ready = len(spans)
		end = len(text)
		keep = end
	}
	end = max(end, s.sent)
	for i, span := range spans[:ready] {
		keep = max(keep, span.End)
		spans[i] = Span{Start: max(0, span.Start-s.sent), End: max(0, span.End-s.sent)}
	}
	masked := s.Set.replace(text[s.sent:end], spans[:ready])
	s.tail = text[keep:]
	s.sent = end - keep
	return masked
}

// Writer returns a writer that masks what it passes to w. Close writes out what was held back, and
// leaves w open.
func (s *Set) Writer(w io.Writer) io.WriteCloser { return &maskingWriter{Stream{Set: s}, w} }

type maskingWriter struct {
	stream Stream
	w      io.Writer
}

func (m *maskingWriter) Write(data []byte) (int, error) {
	_, err := io.WriteString(m.w, m.stream.Next(string(data)))
	return len(data), err
}

func (m *maskingWriter) Close() error {
	_, err := io.WriteString(m.w, m.stream.Flush())
	return err
}
