package secret

import "strings"

// A piece of a secret is masked too, because cutting a long line or a long output can leave one.
// A shorter piece could occur in other text by chance.
const (
	minLength      = 8  // of a secret, and of a piece from its start or its end
	minInnerPiece  = 12 // of a piece from its middle
	minRandomBytes = 4  // of a piece, so that a public prefix such as "sk-ant-api03-" is not one
)

const (
	gramLength = 4
	stride     = minLength - gramLength + 1
	hashBits   = 20

	// maxSharing bounds the work for one place in a text. A window that occurs this often among the
	// secrets, such as a prefix that they have in common, identifies none of them and is not indexed again.
	maxSharing = 32
)

// An index finds secrets and their pieces in one pass over a text, however many secrets there are.
//
// It maps the substrings of minLength bytes (windows) of the secrets to their places. A hit is then
// extended in both directions. Most of a text is passed over without a look-up: the substring of
// gramLength bytes (gram) that ends a window lies in stride windows, and a filter tells if no secret has it.
type index struct {
	filter    *filter // has every gram and every window
	windows   map[uint64][]place
	spellings []spelling
}

// A place is where a window starts in one of the spellings.
type place struct {
	spelling, offset int32
	followsIndexed   bool // the window that starts one byte earlier is indexed too
}

// A spelling is a secret as it is, or in an escaped form.
type spelling struct {
	text   string
	secret *Secret
}

// A Span is the place of a secret in a text.
type Span struct {
	Start, End int
	secret     *Secret // nil if it was found by its form
}

func gramAt(text string, at int) uint64 {
	text = text[at : at+gramLength]
	return uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24
}

func windowAt(text string, at int) uint64 {
	return gramAt(text, at) | gramAt(text, at+gramLength)<<32
}

// A filter is a set that may claim to have a value that was never added, but never denies one that was.
type filter [1 << hashBits / 8]byte

func hash(value uint64) uint64 { return value * 0x9E3779B97F4A7C15 >> (64 - hashBits) }

func (f *filter) add(value uint64) { f[hash(value)/8] |= 1 << (hash(value) % 8) }

func (f *filter) mayHave(value uint64) bool { return f[hash(value)/8]&(1<<(hash(value)%8)) != 0 }

func (x *index) add(text string, secret *Secret) {
	if x.filter == nil {
		x.filter = new(filter)
		x.windows = map[uint64][]place{}
	}
	for offset := range len(text) - gramLength + 1 {
		x.filter.add(gramAt(text, offset))
	}
	lastIndexed := -1 // the offset of the latest window that was indexed
	for offset := range len(text) - minLength + 1 {
		window := windowAt(text, offset)
		x.filter.add(window)
		isLastChance := lastIndexed < 0 && offset+minLength == len(text) // the whole secret must still be found
		if places := x.windows[window]; len(places) < maxSharing || isLastChance {
			followsIndexed := offset > 0 && lastIndexed == offset-1
			x.windows[window] = append(places, place{int32(len(x.spellings)), int32(offset), followsIndexed})
			lastIndexed = offset
		}
	}
	x.spellings = append(x.spellings, spelling{text, secret})
}

// A match says that the text at Span equals whole[from:to].
type match struct {
	Span
	whole    string
	from, to int
}

// matchAround returns the longest match around text[at], given that it is the same as s.text[offset].
func (s spelling) matchAround(text string, at, offset int) match {
	shift := at - offset // from an offset in the secret to one in text
	from := offset
	to := offset
	for from > 0 && from+shift > 0 && s.text[from-1] == text[from+shift-1] {
		from--
	}
	for to < len(s.text) && to+shift < len(text) && s.text[to] == text[to+shift] {
		to++
	}
	return match{Span{from + shift, to + shift, s.secret}, s.text, from, to}
}

// reveals reports whether a match is a whole secret, or enough of one to mask.
func (m match) reveals() bool {
	length := m.to - m.from
	atEdge := m.from == 0 || m.to == len(m.whole)
	switch {
	case length == len(m.whole):
		return true
	case length < minLength, length < minInnerPiece && !atEdge:
		return false
	}
	piece := m.whole[m.from:m.to]
	isPadding := 4*strings.Count(piece, piece[length/2:][:1]) > 3*length // such as the AAAA of base64
	return !isPadding && randomBytes(m.whole, m.from, m.to) >= minRandomBytes
}

// find returns the places of the secrets and pieces in text, in order and without overlaps.
// Occurrences that overlap, even those of one secret, become one span.
func (x *index) find(text string) (spans []Span) {
	filter := x.filter
	if filter == nil {
		return nil
	}
	for at := 0; at+minLength <= len(text); {
		if !filter.mayHave(gramAt(text, at+minLength-gramLength)) {
			at += stride
			continue
		}
		if window := windowAt(text, at); filter.mayHave(window) {
			for _, p := range x.windows[window] {
				s := x.spellings[p.spelling]
				wasFound := p.followsIndexed && at > 0 && text[at-1] == s.text[p.offset-1] // from the window before
				if wasFound || s.secret.exempt {
					continue
				}
				if m := s.matchAround(text, at, int(p.offset)); m.reveals() {
					spans = merge(spans, m.Span)
				}
			}
		}
		at++
	}
	return spans
}

// merge appends a span, and joins it with those at the end of spans that it overlaps.
// The joined span is attributed to the longer secret.
func merge(spans []Span, next Span) []Span {
	for len(spans) > 0 && spans[len(spans)-1].End > next.Start {
		last := spans[len(spans)-1]
		spans = spans[:len(spans)-1]
		if last.End-last.Start > next.End-next.Start {
			next.secret = last.secret
		}
		next.Start = min(next.Start, last.Start)
		next.End = max(next.End, last.End)
	}
	return append(spans, next)
}

// unfinished returns where the end of text starts to match part of a secret that more text could
// continue. It is len(text) if no gram at the end does.
func (x *index) unfinished(text string) int {
	start := len(text)
	at := len(text) - gramLength
	if x.filter == nil || at < 0 || !x.filter.mayHave(gramAt(text, at)) {
		return start
	}
	for _, s := range x.spellings {
		for offset := range len(s.text) - gramLength { // not the last gram, which nothing continues
			if gramAt(s.text, offset) == gramAt(text, at) && !s.secret.exempt {
				start = min(start, s.matchAround(text, at, offset).Start)
			}
		}
	}
	return start
}
