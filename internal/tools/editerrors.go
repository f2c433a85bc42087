package tools

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"tau/internal/text/format"
)

const (
	maxQuotedEdits  = 5 // the bad edits for which the file is quoted
	maxQuotedPlaces = 5 // of an oldText that occurs several times
	maxQuoteBytes   = 7 << 10
	maxQuotedLine   = 1000
	maxReported     = 30
)

const (
	notFoundProblem = "edits[%d].oldText is not in the file."
	overlapProblem  = "edits[%d] and edits[%d] overlap at line %d; make them one edit."
	encodingProblem = "edits[%d].newText has characters outside ASCII, and the file is not UTF-8 text, so it would hold two " +
		"encodings. Keep to ASCII, or use bash: `file` names the encoding and `iconv` converts it."
)

// editError joins the reasons why a call's edits cannot be made. It is nil if there are none.
func editError(problems []string, edits int) error {
	if len(problems) == 0 {
		return nil
	}
	text := strings.Join(problems[:min(len(problems), maxReported)], "\n")
	if len(problems) > maxReported {
		text += fmt.Sprintf("\nThere are %d more such problems.", len(problems)-maxReported)
	}
	if edits > 1 {
		text += fmt.Sprintf("\nNone of the %d edits was made; send them all again.", edits)
	} else {
		text += "\nNo edit was made."
	}
	return errors.New(validText(text))
}

// describeNearest explains why oldText was not found. It quotes the lines that are most like it,
// so that the model can try again without reading the file first.
func describeNearest(ctx context.Context, text string, e edit) string {
	var odd byteStats
	odd.add(text)
	switch {
	case text == "":
		return " The file is empty; use write."
	case odd.isBinary():
		return fmt.Sprintf(" No text can be: %v.", errNotText)
	case odd.invalid > 0 && strings.ContainsRune(e.oldText, utf8.RuneError):
		return " \uFFFD stands for bytes that are not UTF-8, so match only the text beside it."
	}
	var advice string
	if odd.invalid > 0 {
		advice = " " + notUTF8Note
	}
	if starts := occurrences(text, e.newText); len(starts) == 1 && !strings.Contains(e.oldText, e.newText) {
		advice += fmt.Sprintf(" Its newText is already there, at line %d.", lineOf(text, starts[0]))
	}
	first, last, found := nearestLines(ctx, text, e.oldText)
	if !found {
		return advice + " No line shares a word with it, so this may be the wrong file."
	}
	return advice + " The nearest lines are now:" + quote(text, first-2, last+2, e.oldText, maxQuoteBytes)
}

// describeAmbiguous says where an oldText occurs, and may quote the first places.
func describeAmbiguous(text string, index int, e edit, starts []int, mayQuote bool) string {
	count := fmt.Sprint(len(starts))
	if len(starts) >= maxOccurrences {
		count += " or more"
	}
	lines := make([]int, len(starts))
	lines[0] = lineOf(text, starts[0])
	for i := 1; i < len(starts); i++ {
		lines[i] = lines[i-1] + strings.Count(text[starts[i-1]:starts[i]], "\n")
	}
	problem := fmt.Sprintf("edits[%d].oldText occurs %s times, at lines %s. Add text around it until it is unique; "+
		"to change several places, give each an edit.", index, count, format.List(lines, 20, strconv.Itoa))
	if mayQuote {
		height := strings.Count(strings.TrimSuffix(e.oldText, "\n"), "\n")
		shown := 0 // the last line quoted so far
		for _, line := range lines[:min(len(lines), maxQuotedPlaces)] {
			if shown > 0 && line-2 > shown+1 {
				problem += "\n..."
			}
			problem += quote(text, max(line-2, shown+1), line+height+2, e.oldText, maxQuoteBytes/maxQuotedPlaces)
			shown = line + height + 2
		}
	}
	return problem
}

func lineOf(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// quote returns the lines from first to last, each as "\nNUMBER|TEXT". A long line is cut to the part
// that resembles near.
func quote(text string, first, last int, near string, limit int) string {
	var quoted strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		number++
		if number < first {
			continue
		}
		if number > last {
			break
		}
		if quoted.Len() > limit {
			return quoted.String() + "\n..."
		}
		fmt.Fprintf(&quoted, "\n%d|%s", number, partNear(strings.TrimSuffix(line, "\n"), near))
	}
	return quoted.String()
}

// partNear cuts a long line to the part around the rarest word that it shares with near.
func partNear(line, near string) string {
	if len(line) <= maxQuotedLine {
		return line
	}
	centre := 0
	fewest := len(line)
	for word := range words(near[:min(len(near), maxQuotedLine)]) {
		if count := strings.Count(line, word); count > 0 && count < fewest {
			centre = strings.Index(line, word)
			fewest = count
		}
	}
	return format.Around(line, centre, maxQuotedLine/2)
}

// maxDrift is how many lines may have been added inside a piece since it was read.
const maxDrift = 20

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func words(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return !isWordRune(r) })
}

// features passes to visit the strings by which lines are compared: each word of the line, and the
// whole line without its indentation.
func features(line string, visit func(feature string)) {
	for word := range words(line) {
		visit(word)
	}
	visit(strings.TrimSpace(line))
}

// nearestLines returns the numbers of the lines of text that are most like piece. It slides a window
// of as many lines over the text, whose score is the total length of the features that it shares with piece.
func nearestLines(ctx context.Context, text, piece string) (first, last int, found bool) {
	wanted := strings.Split(strings.TrimSpace(piece), "\n")
	missing := map[string]int{} // for each feature, its count in the piece minus its count in the window
	for _, line := range wanted {
		features(line, func(feature string) { missing[feature]++ })
	}
	score := 0
	count := func(line string, copies int) { // 1 as a line enters the window, and -1 as it leaves
		features(line, func(feature string) {
			if before, isWanted := missing[feature]; isWanted {
				missing[feature] -= copies
				newlyShared := max(before, 0) - max(missing[feature], 0) // a copy beyond those in the piece does not count
				score += newlyShared * len(feature)
			}
		})
	}
	recent := make([]string, len(wanted)) // the window's lines, by number
	var number, best, latest int
	for line := range strings.Lines(text) {
		if ctx.Err() != nil {
			return 0, 0, false
		}
		number++
		slot := &recent[number%len(recent)]
		count(*slot, -1)
		count(line, 1)
		*slot = line
		switch {
		case score > best:
			best = score
			first = max(1, number-len(wanted)+1)
			latest = number
		case score == best && number == latest+1 && number < first+2*len(wanted):
			latest = number // an equally good window that overlaps the first
		}
	}
	if best == 0 {
		return 0, 0, false
	}
	first, last = widenToEnds(text, first, latest, wanted)
	return first, last, true
}

// widenToEnds extends a range of lines to include the first and the last line of wanted, if they occur
// within [maxDrift] lines of it.
func widenToEnds(text string, first, last int, wanted []string) (newFirst, newLast int) {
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
