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
// on its background. Any other colour is read as the default.
type Color uint8

// Basic returns the colour's number, from 0 to 15, or -1 for the default.
func (c Color) Basic() int { return int(c) - 1 }

func basic(number int) Color {
	if number > 15 {
		return 0
	}
	return Color(number + 1)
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
		code, err := strconv.Atoi(cmp.Or(parameters[0], "0"))
		parameters = parameters[1:]
		if err != nil { // it has parts of its own, as in 4:3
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
			s.Foreground = basic(code%10 + code/90*8)
		case 40, 41, 42, 43, 44, 45, 46, 47, 100, 101, 102, 103, 104, 105, 106, 107:
			s.Background = basic(code%10 + code/100*8)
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
	if len(parameters) >= 2 && parameters[0] == "5" {
		index, _ := strconv.Atoi(parameters[1])
		return basic(index), parameters[2:]
	}
	return 0, parameters[min(len(parameters), 4):]
}
