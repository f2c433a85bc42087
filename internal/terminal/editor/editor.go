package editor

import (
	"slices"
	"strings"
)

const (
	// A paste that exceeds either limit is shown as one marker.
	pasteLines = 10
	pasteBytes = 1000
	// Text from the history or another program stays editable up to this size.
	editableBytes = 32 << 10
	undoSteps     = 100
)

// A snapshot is the text and the cursor, as saved for undo.
type snapshot struct {
	units  []unit
	cursor int
}

// An Editor is multi-line text with a cursor. The zero value is empty and ready.
type Editor struct {
	Secret  bool     // show nothing of the text
	History *History // may be nil

	snapshot
	width      int    // the width of the last Frame, which Up and Down need to find the next row
	killed     []unit // what Ctrl+Y inserts
	undo       []snapshot
	lastKey    string // the name of the last key handled, or "" if it was text
	goalColumn int    // the column that repeated Up and Down try to stay in

	recalled int      // how many steps back in History the text is; 0 means the text being written
	draft    snapshot // the text being written, while an older one is shown
}

// Text returns the text, with pastes in full.
func (e *Editor) Text() string { return join(e.units) }

// Empty reports whether there is no text.
func (e *Editor) Empty() bool { return len(e.units) == 0 }

// StartsWith reports whether the text's first character is the one given.
func (e *Editor) StartsWith(character string) bool {
	return len(e.units) > 0 && e.units[0].text == character
}

// SetText replaces the text and puts the cursor at its end.
func (e *Editor) SetText(text string) {
	e.saveUndo()
	e.load(text)
	e.recalled = 0
	e.lastKey = "set"
}

func (e *Editor) load(text string) {
	text = unixLines(text)
	if len(text) > editableBytes {
		e.units = []unit{pasted(text)}
	} else {
		e.units = characters(text)
	}
	e.cursor = len(e.units)
}

// ContinueLine turns a backslash before the cursor into a line end, for
// terminals that cannot send Shift+Enter, and reports whether there was one.
func (e *Editor) ContinueLine() bool {
	if e.cursor == 0 || e.units[e.cursor-1].text != `\` {
		return false
	}
	e.edit(e.cursor-1, e.cursor, characters("\n"))
	return true
}

// Before returns the text between the last line break or marker and the cursor, and whether that is also the start
// of the whole text. For a very long line it returns only the end.
func (e *Editor) Before() (text string, first bool) {
	floor := max(e.cursor-pasteBytes, 0)
	start := e.cursor
	for start > floor && e.units[start-1].text != "\n" && e.units[start-1].marker == "" {
		start--
	}
	return join(e.units[start:e.cursor]), start == 0
}

// ReplaceBefore replaces old, which must be the text just before the cursor.
func (e *Editor) ReplaceBefore(old, text string) {
	start := e.cursor
	size := 0
	for start > 0 && size < len(old) {
		start--
		size += len(e.units[start].text)
	}
	e.edit(start, e.cursor, characters(text))
}

// InsertMarker inserts highlighted text that the cursor and Backspace treat as one character.
func (e *Editor) InsertMarker(text string) {
	e.edit(e.cursor, e.cursor, []unit{{text: text, marker: text}})
}

// Handle applies key, and reports whether it was one of the editor's.
func (e *Editor) Handle(key Key) bool {
	before := max(e.cursor-1, 0)
	after := min(e.cursor+1, len(e.units))
	switch key.Name {
	case "":
		e.insert(key.Text)
	case "left", "ctrl+b":
		e.cursor = before
	case "right", "ctrl+f":
		e.cursor = after
	case "alt+b", "alt+left", "ctrl+left":
		e.cursor = e.wordStart(unit.inWord)
	case "alt+f", "alt+right", "ctrl+right":
		e.cursor = e.wordEnd()
	case "home", "ctrl+a":
		e.cursor = e.lineStart()
	case "end", "ctrl+e":
		e.cursor = e.lineEnd()
	case "alt+<", "ctrl+home":
		e.cursor = 0
	case "alt+>", "ctrl+end":
		e.cursor = len(e.units)
	case "up", "ctrl+p":
		e.moveVertically(-1)
	case "down", "ctrl+n":
		e.moveVertically(+1)
	case "ctrl+j", "shift+enter":
		e.insert("\n")
	case "backspace", "shift+backspace":
		e.edit(before, e.cursor, nil)
	case "delete", "ctrl+d":
		e.edit(e.cursor, after, nil)
	case "ctrl+w":
		e.kill(e.wordStart(not(unit.isSpace)), e.cursor)
	case "alt+backspace", "ctrl+backspace":
		e.kill(e.wordStart(unit.inWord), e.cursor)
	case "alt+d", "ctrl+delete":
		e.kill(e.cursor, e.wordEnd())
	case "ctrl+u":
		e.kill(min(e.lineStart(), before), e.cursor)
	case "ctrl+k":
		e.kill(e.cursor, max(e.lineEnd(), after))
	case "ctrl+y":
		e.edit(e.cursor, e.cursor, e.killed)
	case "ctrl+_", "ctrl+-":
		if last := len(e.undo) - 1; last >= 0 {
			e.snapshot = e.undo[last]
			e.undo = e.undo[:last]
		}
	default:
		return false
	}
	e.lastKey = key.Name
	return true
}

func (e *Editor) insert(text string) {
	if e.lastKey != "" || text == " " || len(e.undo) == 0 {
		e.saveUndo()
	}
	text = unixLines(text)
	if len(text) > pasteBytes || strings.Count(text, "\n") > pasteLines {
		e.replace(e.cursor, e.cursor, []unit{pasted(text)})
		return
	}
	start := e.cursor
	if start > 0 && e.units[start-1].marker == "" {
		start-- // an accent joins the letter before it
	}
	e.replace(start, e.cursor, characters(join(e.units[start:e.cursor])+text))
}

// kill cuts text for Ctrl+Y. Consecutive cuts are joined, as in readline.
func (e *Editor) kill(from, to int) {
	switch e.lastKey {
	case "ctrl+w", "alt+backspace", "ctrl+backspace", "alt+d", "ctrl+delete", "ctrl+u", "ctrl+k":
	default:
		e.killed = nil
	}
	if from < e.cursor {
		e.killed = slices.Concat(e.units[from:to], e.killed)
	} else {
		e.killed = slices.Concat(e.killed, e.units[from:to])
	}
	e.edit(from, to, nil)
}

// edit is replace with a step for undo.
func (e *Editor) edit(from, to int, with []unit) {
	if from < to || len(with) > 0 {
		e.saveUndo()
		e.replace(from, to, with)
	}
}

func (e *Editor) replace(from, to int, with []unit) {
	e.units = slices.Replace(e.units, from, to, with...)
	e.cursor = from + len(with)
}

// saveUndo saves the text and the cursor as a step for undo.
func (e *Editor) saveUndo() {
	oldest := max(len(e.undo)-undoSteps, 0)
	e.undo = append(e.undo[oldest:], snapshot{slices.Clone(e.units), e.cursor})
}

// recall steps through the history, keeping what was being typed.
func (e *Editor) recall(step int) {
	entries := e.History.Entries()
	target := e.recalled + step
	if target < 0 || target > len(entries) {
		return
	}
	if e.recalled == 0 {
		e.draft = e.snapshot
	}
	e.recalled = target
	if target == 0 {
		e.snapshot = e.draft
	} else {
		e.load(entries[len(entries)-target])
	}
}

// skipBack returns the position before the units that precede from and pass the test.
func (e *Editor) skipBack(from int, test func(unit) bool) int {
	for from > 0 && test(e.units[from-1]) {
		from--
	}
	return from
}

// skipForward returns the position after the units that follow from and pass the test.
func (e *Editor) skipForward(from int, test func(unit) bool) int {
	for from < len(e.units) && test(e.units[from]) {
		from++
	}
	return from
}

func not(test func(unit) bool) func(unit) bool { return func(u unit) bool { return !test(u) } }

// wordStart returns the start of the word before the cursor.
func (e *Editor) wordStart(inWord func(unit) bool) int {
	return e.skipBack(e.skipBack(e.cursor, not(inWord)), inWord)
}

// wordEnd returns the end of the word after the cursor.
func (e *Editor) wordEnd() int {
	return e.skipForward(e.skipForward(e.cursor, not(unit.inWord)), unit.inWord)
}

func (e *Editor) lineStart() int { return e.skipBack(e.cursor, unit.inLine) }

func (e *Editor) lineEnd() int { return e.skipForward(e.cursor, unit.inLine) }
