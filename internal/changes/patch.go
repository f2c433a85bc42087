package changes

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"tau/internal/text/diff"
)

// Compare returns the unified hunks that turn old into new.
func Compare(old, new []byte) string { return diff.Format(diff.Compare(string(old), string(new))) }

// countChanges counts the added and removed lines of hunks.
func countChanges(hunks string) (added, removed int) {
	return strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
}

// A piece is one "diff --git" section of a patch.
type piece struct {
	old, new         Version // an id may be missing, unless the piece is binary
	hunks            string
	binary           bool
	oldData, newData []byte // of a binary piece
}

func newPiece(old, new Version, oldData, newData []byte) piece {
	if CanCompare(oldData, newData) {
		return piece{old: old, new: new, hunks: Compare(oldData, newData)}
	}
	return piece{old: old, new: new, binary: true, oldData: oldData, newData: newData}
}

// setPieces gives the file its patch, and the hunks and counts that follow from that.
func (f *FileDiff) setPieces(pieces ...piece) {
	var hunks strings.Builder
	for _, p := range pieces {
		hunks.WriteString(p.hunks)
		f.Binary = f.Binary || p.binary
	}
	f.pieces = pieces
	f.Hunks = hunks.String()
	f.Added, f.Removed = countChanges(f.Hunks)
}

// Patch returns the change as git apply takes it, or "" if the file is not kept.
// It is always valid UTF-8.
func (f *FileDiff) Patch() string {
	var out strings.Builder
	for _, p := range f.pieces {
		p.write(&out, f.Path)
	}
	return out.String()
}

func (p piece) write(out *strings.Builder, path Path) {
	oldName := quoteName("a/" + string(path))
	newName := quoteName("b/" + string(path))
	fmt.Fprintf(out, "diff --git %s %s\n", oldName, newName)
	sameMode := ""
	switch {
	case !p.old.Exists():
		fmt.Fprintf(out, "new file mode %s\n", p.new.Mode)
		oldName = "/dev/null"
	case !p.new.Exists():
		fmt.Fprintf(out, "deleted file mode %s\n", p.old.Mode)
		newName = "/dev/null"
	case p.old.Mode != p.new.Mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", p.old.Mode, p.new.Mode)
	default:
		sameMode = " " + string(p.old.Mode)
	}
	if p.old.ID != p.new.ID { // git needs the two blobs for a binary patch and for git apply --3way
		none := strings.Repeat("0", max(len(p.old.ID), len(p.new.ID)))
		fmt.Fprintf(out, "index %s..%s%s\n", cmp.Or(p.old.ID, none), cmp.Or(p.new.ID, none), sameMode)
	}
	switch {
	case p.binary:
		out.WriteString("GIT binary patch\n")
		writeLiteral(out, p.newData)
		writeLiteral(out, p.oldData)
	case p.hunks != "":
		fmt.Fprintf(out, "--- %s\n+++ %s\n%s", endName(oldName), endName(newName), p.hunks)
	}
}

// quoteName writes an unusual name as git does, in C's quotes.
func quoteName(name string) string {
	var out strings.Builder
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			out.Write([]byte{'\\', c})
		case c < ' ' || c > '~':
			fmt.Fprintf(&out, `\%03o`, c)
		default:
			out.WriteByte(c)
		}
	}
	if out.Len() == len(name) {
		return name
	}
	return `"` + out.String() + `"`
}

// endName shows where a name with spaces ends, as git does.
func endName(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// writeLiteral writes data deflated, in git's own base 85. A letter gives each line's size.
func writeLiteral(out *strings.Builder, data []byte) {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	const sizes = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	w.Write(data) // a buffer takes everything
	w.Close()
	fmt.Fprintf(out, "literal %d\n", len(data))
	for row := range slices.Chunk(deflated.Bytes(), len(sizes)) {
		out.WriteByte(sizes[len(row)-1])
		for group := range slices.Chunk(row, 4) {
			var padded [4]byte
			copy(padded[:], group)
			n := binary.BigEndian.Uint32(padded[:])
			var encoded [5]byte
			for i := range encoded {
				encoded[4-i] = digits[n%85]
				n /= 85
			}
			out.Write(encoded[:])
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}
