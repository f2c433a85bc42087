package main

// reportUnsupported says what a Pi set-up asks for in vain. A package may be a
// guard, so that is a warning and not a mere note.
func (l *launch) reportUnsupported() {
	text, harmless := l.project.Settings.Unsupported()
	switch {
	case text == "":
	case harmless:
		l.note(text)
	default:
		l.warn(text)
	}
}
