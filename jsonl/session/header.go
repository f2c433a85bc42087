package session

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"tau/internal/text/rawjson"
	"tau/jsonl"
)

// ErrNotSession reports a file that does not begin as a session does.
var ErrNotSession = errors.New("not a session file")

var errEmpty = fmt.Errorf("%w: it is empty", ErrNotSession)

const (
	maxHeader  = 1 << 20
	timeLayout = "2006-01-02T15:04:05.000Z"
)

// A format is a kind of session file: one of Pi's versions, or Python Tau's.
type format int

const (
	formatPython format = iota
	formatV1
	formatV2
	formatCurrent
)

// A Header is the first line of a session.
type Header struct {
	ID            string
	Timestamp     time.Time
	Cwd           string
	ParentSession string // the file this session came from, if any
}

// NewHeader returns the header of a session that starts now, with a UUIDv7 as its id.
func NewHeader(cwd string) Header {
	now := time.Now()
	ms := now.UnixMilli()
	random := rand.Uint64()
	id := fmt.Sprintf("%08x-%04x-7%03x-%04x-%012x",
		ms>>16, ms&0xffff, rand.N(0x1000), 0x8000|random>>50, random&(1<<48-1))
	return Header{ID: id, Timestamp: now.UTC().Truncate(time.Millisecond), Cwd: cwd}
}

// FileName returns the name that Pi gives to the file of this session.
func (h Header) FileName() string {
	const longest = 200 // file names end at 255 bytes
	id := strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || r == '/' || r == '\\' {
			return '-'
		}
		return r
	}, h.ID)
	stamp := strings.NewReplacer(":", "-", ".", "-").Replace(formatTime(h.Timestamp))
	return stamp + "_" + id[:min(len(id), longest)] + ".jsonl"
}

// completed gives h a new id and the time now if it lacks them.
func (h Header) completed() Header {
	fresh := NewHeader(h.Cwd)
	h.ID = cmp.Or(h.ID, fresh.ID)
	if h.Timestamp.IsZero() {
		h.Timestamp = fresh.Timestamp
	}
	return h
}

// AppendJSON appends h as the first line of a version 3 file, without its LF.
func (h Header) AppendJSON(dst []byte) []byte {
	out := rawjson.Builder(dst).Open().String("type", "session").Int("version", 3).
		String("id", h.ID).String("timestamp", formatTime(h.Timestamp)).String("cwd", h.Cwd).
		OptString("parentSession", h.ParentSession)
	if !utf8.ValidString(h.Cwd) { // a JSON string cannot hold this name
		out = out.String("cwdBytes", base64.StdEncoding.EncodeToString([]byte(h.Cwd)))
	}
	return out.Close()
}

func (h Header) line() []byte { return append(h.AppendJSON(nil), '\n') }

// exactCwd restores a directory whose name is not UTF-8. The bytes count only
// while they agree with cwd, which a user or another program may have changed.
func exactCwd(cwd, cwdBytes string) string {
	exact, err := base64.StdEncoding.DecodeString(cwdBytes)
	if err != nil || len(exact) == 0 || asStored(string(exact)) != cwd {
		return cwd
	}
	return string(exact)
}

// asStored returns text as it reads back from JSON, with U+FFFD for bytes that are not UTF-8.
func asStored(text string) string { return rawjson.String(quoted(text)) }

// IsIn reports whether the session was made in the directory cwd. A header
// without cwdBytes has only the stored form of a name that is not UTF-8.
func (h Header) IsIn(cwd string) bool {
	own := filepath.Clean(h.Cwd)
	cwd = filepath.Clean(cwd)
	return own == cwd || own == asStored(cwd)
}

// readHeader tells from the first record of r what kind of session follows.
func readHeader(r io.Reader) (Header, format, error) {
	limited := &io.LimitedReader{R: r, N: maxHeader}
	buffered, release := buffer(limited)
	defer release()
	line, err := jsonl.NewReader(buffered, 0).Next()
	switch {
	case err == io.EOF && limited.N > 0:
		return Header{}, 0, errEmpty
	case err != nil && err != io.EOF:
		return Header{}, 0, err
	case limited.N == 0 && !rawjson.Valid(line):
		return Header{}, 0, fmt.Errorf("%w: it has no header in its first %d MiB", ErrNotSession, maxHeader>>20)
	case !rawjson.Valid(line):
		return Header{}, 0, fmt.Errorf("%w: its first line is not JSON", ErrNotSession)
	}
	field := func(key string) string { return rawjson.StringAt(line, key) }
	stamp := rawjson.Get(line, "timestamp")
	version := rawjson.Get(line, "version")
	h := Header{ID: field("id"), Timestamp: parseTime(stamp), Cwd: exactCwd(field("cwd"), field("cwdBytes"))}
	switch {
	case h.ID != "" && field("type") == "session":
		// Reading such a file as version 1 would lose its branches.
		if !rawjson.IsNull(version) && rawjson.Int(version) < 1 {
			return Header{}, 0, fmt.Errorf("%w: the version in its header is not a number", ErrNotSession)
		}
		h.ParentSession = cmp.Or(field("parentSession"), field("branchedFrom"))
		return h, max(formatV1, format(rawjson.Int(version))), nil
	case h.ID != "" && rawjson.Float(stamp) > 0 && startsPythonSession(field("type"), line):
		return h, formatPython, nil
	}
	return Header{}, 0, fmt.Errorf("%w: its first line is not a session header", ErrNotSession)
}

func formatTime(t time.Time) string { return t.UTC().Format(timeLayout) }

// parseTime reads Pi's ISO 8601 or Python Tau's seconds. Anything else is the zero time.
func parseTime(value []byte) time.Time {
	const year9999 = 253402300799
	if rawjson.IsString(value) {
		t, _ := time.Parse(time.RFC3339, rawjson.String(value))
		return t
	}
	if seconds := rawjson.Float(value); seconds > 0 && seconds < year9999 {
		return time.UnixMilli(int64(seconds * 1000)).UTC()
	}
	return time.Time{}
}
