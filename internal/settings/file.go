package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"unicode/utf8"

	"tau/internal/atomicfile"
	"tau/internal/rawjson"
)

// MaxJSONSize is the size of the largest JSON configuration file.
const MaxJSONSize = 4 << 20

// ReadFile returns a regular file of at most limit bytes, without its byte
// order mark. A pipe or a device is refused, never waited for.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", path, limit>>20)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}

// ReadJSON decodes a file into v as [DecodeJSON] does. For a missing file the
// error is [fs.ErrNotExist]; see [Optional].
func ReadJSON(path string, v any) error {
	data, err := ReadFile(path, MaxJSONSize)
	if err != nil {
		return err
	}
	return DecodeJSON(path, data, v)
}

// Optional returns err, unless it only says that a file is missing.
func Optional(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// DecodeJSON decodes the contents of the file at path into v, keeping what the
// file does not mention. A blank file mentions nothing. An error names the
// file, the line and the field, but never a string value, which may be a key.
func DecodeJSON(path string, data []byte, v any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	line := 0
	for text := range bytes.Lines(data) {
		line++
		if !utf8.Valid(text) {
			return fmt.Errorf("%s:%d: not UTF-8 text", path, line)
		}
	}
	err := json.Unmarshal(data, v)
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: not valid JSON: %w", path, lineAt(data, bad.Offset), err)
	}
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := ""
		if bad.Field != "" {
			field = bad.Field + ": "
		}
		want := rawjson.Describe(bad.Type)
		return fmt.Errorf("%s:%d: %sexpected %s, found %s", path, lineAt(data, bad.Offset), field, want, bad.Value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// lineAt returns the line of the last byte read, after offset bytes.
func lineAt(data []byte, offset int64) int {
	end := max(0, min(int(offset), len(data))-1)
	return 1 + bytes.Count(data[:end], []byte("\n"))
}

// SetMember sets one member of the JSON object in a file and keeps the others.
// A missing file is made, private to the user; a broken one is left as it is.
func SetMember(path, name string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	dir, err := lockDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()

	var members map[string]json.RawMessage
	if err := Optional(ReadJSON(path, &members)); err != nil {
		return err
	}
	if members == nil {
		members = map[string]json.RawMessage{}
	}
	members[name] = encoded

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(members); err != nil {
		return err
	}
	return atomicfile.Write(path, out.Bytes(), 0o600)
}

// lockDir makes writers take turns until the result is closed. The lock is on
// the folder because each write replaces the file.
func lockDir(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		dir.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return dir, nil
}
