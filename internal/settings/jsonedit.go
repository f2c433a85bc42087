package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/sys/fsutil"
	"tau/internal/text/rawjson"
)

// SetMember sets one member of the JSON object in a file, or removes it if value is nil. The rest of
// the file, comments included, stays as it was written. A missing file is created with mode 0600. A
// file that does not parse is left unchanged, and reported.
func SetMember(path, name string, value any) error { return SetNested(path, []string{name}, value) }

// SetNested is like [SetMember] for a member of a nested object, and creates the objects on the way to it.
// It can remove only a top-level member.
func SetNested(path string, names []string, value any) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// The lock keeps two writers from losing each other's change. The file itself cannot hold it,
	// because each write replaces the file.
	dir, err := fsutil.LockFolder(filepath.Dir(path), fsutil.Lock)
	if err != nil {
		return err
	}
	defer dir.Close()
	data, readErr := ReadFileWith(os.OpenFile, path, MaxJSONSize)
	if Optional(readErr) != nil {
		return readErr
	}
	text := bytes.TrimPrefix(data, []byte(ByteOrderMark))
	mark := data[:len(data)-len(text)]
	var members map[string]json.RawMessage
	if err := DecodeJSON(path, text, &members); err != nil {
		return err
	}
	if members == nil {
		text = startObject(text)
	}
	if value == nil {
		text = withoutMember(text, names[0])
	} else {
		text, err = withMember(text, names, value, "")
	}
	if err != nil {
		return err
	}
	return fsutil.Replace(path, slices.Concat(mark, text), 0o600)
}

// startObject adds an empty object to a text that has only comments, or null.
func startObject(text []byte) []byte {
	for at := range tokens(text) { // any token at all is the start of null
		return slices.Concat(text[:at], []byte("{}"), text[at+len("null"):])
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	return append(text, "{}\n"...)
}

// A member holds the offsets of one name and its value in the text of a JSON object.
type member struct {
	name                   string
	start, valueStart, end int
	comma                  int // the offset of the comma after it, or -1
}

// findMembers locates the top-level members of text, which must be a valid object.
func findMembers(text []byte) (members []member, closingBrace int) {
	depth := 0
	var last byte // the first byte of the last token
	for at, token := range tokens(text) {
		switch {
		case depth == 0:
		case depth == 1 && token[0] == '}':
			return members, at
		case depth == 1 && token[0] == ',':
			members[len(members)-1].comma = at
		case depth == 1 && (last == '{' || last == ','):
			members = append(members, member{name: rawjson.String(token), start: at, comma: -1})
		case depth == 1 && last == ':':
			members[len(members)-1].valueStart = at
			fallthrough
		default:
			members[len(members)-1].end = at + len(token)
		}
		last = token[0]
		switch last {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	return members, len(text)
}

// withMember returns text with the member set or added, in the file's own indentation and line
// endings. outer is the indentation of the object that text holds.
func withMember(text []byte, names []string, value any, outer string) ([]byte, error) {
	members, closingBrace := findMembers(text)
	indent := outer + "  "
	if len(members) > 0 {
		indent = cmp.Or(indentBefore(text, members[0].start), indent)
	}
	newline := "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	whole := value
	for _, name := range slices.Backward(names[1:]) {
		whole = map[string]any{name: whole}
	}
	encoded, err := encodeIndented(whole, indent, strings.TrimPrefix(indent, outer), newline)
	if err != nil {
		return nil, err
	}
	for _, m := range slices.Backward(members) { // if a name is repeated, the last one takes effect
		if m.name != names[0] {
			continue
		}
		replacement := []byte(encoded)
		if len(names) > 1 && text[m.valueStart] == '{' {
			replacement, err = withMember(text[m.valueStart:m.end], names[1:], value, indent)
		}
		return slices.Concat(text[:m.valueStart], replacement, text[m.end:]), err
	}

	key, _ := encodeIndented(names[0], "", "", newline)
	added := newline + indent + key + ": " + encoded + newline + outer
	before := bytes.TrimRight(text[:closingBrace], " \t\r\n")
	text = slices.Concat(before, []byte(added), text[closingBrace:])
	if last := len(members) - 1; last >= 0 && members[last].comma < 0 {
		text = slices.Insert(text, members[last].end, ',')
	}
	return text, nil
}

// indentBefore returns the indentation before offset, or "" if other text precedes it on its line.
func indentBefore(text []byte, offset int) string {
	lead := string(text[bytes.LastIndexByte(text[:offset], '\n')+1 : offset])
	if strings.TrimLeft(lead, " \t") != "" {
		return ""
	}
	return lead
}

func encodeIndented(value any, prefix, indent, newline string) (string, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, indent)
	err := encoder.Encode(value)
	return strings.ReplaceAll(strings.TrimSuffix(out.String(), "\n"), "\n", newline), err
}

// withoutMember removes every member of that name, each with one comma.
func withoutMember(text []byte, name string) []byte {
	for {
		members, _ := findMembers(text)
		i := slices.IndexFunc(members, func(m member) bool { return m.name == name })
		if i < 0 {
			return text
		}
		m := members[i]
		if m.comma >= 0 {
			text = slices.Delete(text, m.comma, m.comma+1)
		}
		text = dropBlankLine(slices.Delete(text, m.start, m.end), m.start)
		if m.comma < 0 && i > 0 {
			text = slices.Delete(text, members[i-1].comma, members[i-1].comma+1)
		}
	}
}

// dropBlankLine removes the line that holds offset, if nothing is on it.
func dropBlankLine(text []byte, offset int) []byte {
	start := bytes.LastIndexByte(text[:offset], '\n') + 1
	line, rest, _ := bytes.Cut(text[start:], []byte("\n"))
	if len(bytes.TrimSpace(line)) > 0 {
		return text
	}
	return append(text[:start], rest...)
}
