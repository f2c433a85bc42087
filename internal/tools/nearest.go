package tools

import (
	"context"
	"iter"
	"strings"
	"unicode"
)

// maxDrift is how many lines may have been added inside a piece since it was read.
const maxDrift = 20

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func words(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return !isWordRune(r) })
}

// features yields what a line is compared by: its words, and itself without its indentation.
func features(line string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range words(line) {
			if !yield(word) {
				return
			}
		}
		yield(strings.TrimSpace(line))
	}
}

// A window scores some neighbouring lines by how many bytes of a piece's features they hold.
type window struct {
	lacking map[string]int // how many more of each feature the piece has; below 0 if fewer
	score   int
}

func (w *window) add(line string) {
	for feature := range features(line) {
		if count, known := w.lacking[feature]; known {
			w.lacking[feature]--
			if count > 0 {
				w.score += len(feature)
			}
		}
	}
}

func (w *window) remove(line string) {
	for feature := range features(line) {
		if count, known := w.lacking[feature]; known {
			w.lacking[feature]++
			if count >= 0 {
				w.score -= len(feature)
			}
		}
	}
}

// nearestLines returns the numbers of the lines of text that are most like piece.
func nearestLines(ctx context.Context, text, piece string) (first, last int, found bool) {
	wanted := strings.Split(strings.TrimSpace(piece), "\n")
	w := window{lacking: map[string]int{}}
	for _, line := range wanted {
		for feature := range features(line) {
			w.lacking[feature]++
		}
	}
	recent := make([]string, len(wanted)) // the window's lines, by number
	var number, best, latest int
	for line := range strings.Lines(text) {
		if ctx.Err() != nil {
			return 0, 0, false
		}
		number++
		slot := &recent[number%len(recent)]
		w.remove(*slot)
		w.add(line)
		*slot = line
		switch {
		case w.score > best:
			best = w.score
			first = max(1, number-len(wanted)+1)
			latest = number
		case w.score == best && number == latest+1 && number < first+2*len(wanted):
			latest = number // as good a window, which overlaps the first
		}
	}
	if best == 0 {
		return 0, 0, false
	}
	first, last = reachEnds(text, first, latest, wanted)
	return first, last, true
}

// reachEnds widens a range of lines to take in the first and last of wanted, if
// it lacks them and they are near.
func reachEnds(text string, first, last int, wanted []string) (newFirst, newLast int) {
	top := strings.TrimSpace(wanted[0])
	bottom := strings.TrimSpace(wanted[len(wanted)-1])
	newFirst = first
	newLast = last
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		switch {
		case number > last+maxDrift:
			return newFirst, newLast
		case line == top && first-maxDrift <= number && number <= first:
			newFirst = number
		case line == bottom && number >= last:
			return newFirst, number
		}
	}
	return newFirst, newLast
}
