package editor

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"tau/internal/sys/fsutil"
	"tau/internal/text/rawjson"
)

const (
	historyTail     = 1 << 20 // how much of the file's end is read
	maxHistoryEntry = 64 << 10
)

// A History is the prompts sent so far. Its file has a JSON string on each line
// and is only appended to, so any number of processes can share it.
type History struct {
	Path string // "" keeps the history in memory

	// IsPrivate, if set, reports whether a prompt must stay out of the file.
	IsPrivate func(text string) bool

	entries []string
	loaded  bool
}

// Entries returns the prompts, oldest first. The file is read on first use, and
// its damaged lines are skipped.
func (h *History) Entries() []string {
	if h == nil {
		return nil
	}
	if !h.loaded {
		h.entries = slices.Compact(readHistory(h.Path))
		h.loaded = true
	}
	return h.entries
}

// Add records a prompt. A private or very long one is remembered but not saved.
func (h *History) Add(text string) error {
	entries := h.Entries()
	if len(entries) > 0 && entries[len(entries)-1] == text {
		return nil
	}
	h.entries = append(h.entries, text)
	if h.Path == "" || len(text) > maxHistoryEntry || h.IsPrivate != nil && h.IsPrivate(text) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(h.Path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.Path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = fsutil.AppendLine(file, rawjson.AppendString(nil, text))
	return errors.Join(err, file.Close())
}

// readHistory returns the prompts in the last part of the file. It skips lines that do not parse, which includes a
// first line that is cut off.
func readHistory(path string) (entries []string) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	end, _ := file.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(end-historyTail, 0), historyTail))
	for line := range bytes.Lines(bytes.TrimPrefix(tail, []byte("\uFEFF"))) {
		var entry string
		err := json.Unmarshal(line, &entry)
		if err == nil && entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
