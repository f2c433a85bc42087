package ansi

import (
	"cmp"
	"iter"
	"strconv"
	"strings"
)

// Style is the look that SGR sequences give to text. The zero value is plain.
type Style struct {
	Foreground, Background                        Color
	Bold, Dim, Italic, Underline, Inverse, Strike bool
}

// A Color is the default (zero) or one of the 16 basic colours, for which a theme can choose shades that are legible
// on its background. Any other colour is read as the nearest of those.
type Color uint8

// Basic returns the colour's number, from 0 to 15, or -1 for the default.
func (c Color) Basic() int { return int(c) - 1 }

// paletteColor reads an index into the 256 colours: the basic ones, a cube of 6×6×6 others, and 24 greys.
func paletteColor(index int) Color {
	switch {
	case index < 16:
		return Color(index + 1)
	case index < 232:
		index -= 16
		return nearestColor(index/36*51, index/6%6*51, index%6*51)
	}
	grey := 8 + (index-232)*10
	return nearestColor(grey, grey, grey)
}

// nearestColor ignores brightness, except to choose between black and white.
func nearestColor(red, green, blue int) Color {
	low, high := min(red, green, blue), max(red, green, blue)
	threshold := (low + high) / 2
	if high-low < 40 { // a grey
		red, green, blue, threshold = high, high, high, 127
	}
	index := 0
	for bit, channel := range []int{red, green, blue} {
		if channel > threshold {
			index |= 1 << bit
		}
	}
	return paletteColor(index)
}

// Spans yields the text that Strip returns, in runs of one style.
func Spans(text string) iter.Seq2[Style, string] {
	return func(yield func(Style, string) bool) {
		var style Style
		escape := "" // every piece but the first follows an ESC, which ends any sequence before it
		for piece := range strings.SplitSeq(text, "\x1b") {
			piece = escape + piece
			escape = "\x1b"
			if sequence, ok := strings.CutPrefix(piece, "\x1b["); ok {
				parameters, _, closed := strings.Cut(sequence, "m")
				if closed && strings.Trim(parameters, "0123456789;:") == "" {
					style.apply(strings.Split(parameters, ";"))
				}
			}
			if clean := Strip(piece); clean != "" && !yield(style, clean) {
				return
			}
		}
	}
}

// apply follows the parameters of one SGR sequence. Unknown ones are ignored.
func (s *Style) apply(parameters []string) {
	for len(parameters) > 0 {
		first := parameters[0]
		parameters = parameters[1:]
		if strings.HasPrefix(first, "38:") || strings.HasPrefix(first, "48:") { // a colour, written with colons
			s.apply(strings.Split(strings.Replace(first, "::", ":", 1), ":"))
		}
		code, err := strconv.Atoi(cmp.Or(first, "0"))
		if err != nil {
			continue
		}
		switch code {
		case 0:
			*s = Style{}
		case 1:
			s.Bold = true
		case 2:
			s.Dim = true
		case 22:
			s.Bold, s.Dim = false, false
		case 3, 23:
			s.Italic = code == 3
		case 4, 24:
			s.Underline = code == 4
		case 7, 27:
			s.Inverse = code == 7
		case 9, 29:
			s.Strike = code == 9
		case 30, 31, 32, 33, 34, 35, 36, 37, 90, 91, 92, 93, 94, 95, 96, 97:
			s.Foreground = paletteColor(code%10 + code/90*8)
		case 40, 41, 42, 43, 44, 45, 46, 47, 100, 101, 102, 103, 104, 105, 106, 107:
			s.Background = paletteColor(code%10 + code/100*8)
		case 38:
			s.Foreground, parameters = extendedColor(parameters)
		case 48:
			s.Background, parameters = extendedColor(parameters)
		case 58: // the colour of the underline
			_, parameters = extendedColor(parameters)
		case 39:
			s.Foreground = 0
		case 49:
			s.Background = 0
		}
	}
}

// extendedColor reads "5, index" or "2, red, green, blue".
func extendedColor(parameters []string) (c Color, rest []string) {
	number := func(i int) int {
		n, _ := strconv.Atoi(parameters[i]) // a missing number is 0
		return min(n, 255)
	}
	switch {
	case len(parameters) >= 2 && parameters[0] == "5":
		return paletteColor(number(1)), parameters[2:]
	case len(parameters) >= 4 && parameters[0] == "2":
		return nearestColor(number(1), number(2), number(3)), parameters[4:]
	}
	return 0, nil
}
