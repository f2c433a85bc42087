package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"tau/internal/text/rawjson"
)

// MaxJSONSize is the size of the largest JSON configuration file.
const MaxJSONSize = 4 << 20

// ByteOrderMark is what some editors put at the start of a UTF-8 file.
const ByteOrderMark = "\uFEFF"

// ReadFile returns a regular file of at most limit bytes, without its byte
// order mark. A pipe or a device is refused, never waited for.
func ReadFile(path string, limit int) ([]byte, error) {
	data, err := ReadFileWith(os.OpenFile, path, limit)
	return bytes.TrimPrefix(data, []byte(ByteOrderMark)), err
}

// An OpenFunc is like [os.OpenFile].
type OpenFunc func(path string, flags int, perm os.FileMode) (*os.File, error)

// ReadFileWith is [ReadFile] with another way to open the file. It keeps a byte order mark.
func ReadFileWith(open OpenFunc, path string, limit int) ([]byte, error) {
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fmt.Errorf("%s: not a regular file", path))
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", path, limit>>20)
	}
	return data, err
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

// Optional returns nil if err means that a file does not exist, and otherwise err.
func Optional(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// DecodeJSON decodes data, the content of the file at path, into v. It accepts the syntax that
// [Standard] describes. Fields that the file does not mention keep their values, and a blank file
// changes nothing. An error names the file, the line and the field, but never quotes a string, which
// may be a key.
func DecodeJSON(path string, data []byte, v any) error {
	data = Standard(data)
	if len(data) == 0 {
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

// Standard converts the text of a configuration file to standard JSON. Configuration files may have //
// and /* */ comments and trailing commas, and may write a whole number as 8000.0 or 8e3. The
// conversion keeps everything on its line, so that errors name the right one.
func Standard(data []byte) []byte {
	out := make([]byte, 0, len(data))
	end := 0          // of the last token in data
	last := byte('[') // its first byte
	comma := -1       // its place in out, if it was a comma after a value
	for at, token := range tokens(data) {
		if at > end {
			out = append(out, ' ')
			out = append(out, strings.Repeat("\n", bytes.Count(data[end:at], []byte("\n")))...)
		}
		if comma >= 0 && (token[0] == '}' || token[0] == ']') {
			out[comma] = ' '
		}
		comma = -1
		if token[0] == ',' && last != '[' && last != '{' && last != ',' {
			comma = len(out)
		}
		out = append(out, asWholeNumber(token)...)
		end = at + len(token)
		last = token[0]
	}
	return out
}

// tokens yields each string, number and other byte of a configuration file, with its offset. It skips
// white space and comments. A string or comment that is never closed is one token, which is not JSON.
func tokens(data []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for at := 0; at < len(data); {
			length, isBlank := measureToken(data[at:])
			if !isBlank && !yield(at, data[at:at+length]) {
				return
			}
			at += length
		}
	}
}

func measureToken(text []byte) (length int, isBlank bool) {
	switch first := text[0]; {
	case first == '"':
		_, literal, _ := rawjson.CutString(text)
		return cmp.Or(len(literal), len(text)), false
	case '0' <= first && first <= '9':
		return len(text) - len(bytes.TrimLeft(text, "0123456789.eE+-")), false
	case bytes.HasPrefix(text, []byte("//")):
		line, _, _ := bytes.Cut(text, []byte("\n"))
		return len(line), true
	case bytes.HasPrefix(text, []byte("/*")):
		_, rest, isClosed := bytes.Cut(text[2:], []byte("*/"))
		return len(text) - len(rest), isClosed
	}
	return 1, strings.IndexByte(" \t\r\n", text[0]) >= 0
}

// asWholeNumber returns token itself unless it is a whole number with a point or an exponent.
func asWholeNumber(token []byte) []byte {
	if len(token) == 1 || token[0] == '"' || !bytes.ContainsAny(token, ".eE") || !rawjson.Valid(token) {
		return token
	}
	n, err := strconv.ParseFloat(string(token), 64)
	if err != nil || n != math.Trunc(n) || n >= 1<<53 {
		return token
	}
	return strconv.AppendInt(nil, int64(n), 10)
}
