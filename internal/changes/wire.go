package changes

import "tau/internal/protocol"

// Wire returns the change as get_changes and tau-session diff --json give it.
func (f *FileDiff) Wire(withPatch bool) protocol.ChangedFile {
	wire := protocol.ChangedFile{
		Path:     f.Path.Wire(),
		Status:   string(f.Status),
		Added:    f.Added,
		Removed:  f.Removed,
		Binary:   f.Binary,
		Note:     f.Note,
		EntryIDs: f.Entries,
	}
	if withPatch {
		wire.Patch = f.Patch()
	}
	return wire
}

// Wire returns the path as JSON has it.
func (p Path) Wire() string {
	text, _ := p.MarshalText() // it cannot fail
	return string(text)
}
