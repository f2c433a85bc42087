package main

import (
	"bytes"
	"fmt"
	"iter"
	"regexp"

	"tau/internal/text/ansi"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/internal/tools/search"
	"tau/jsonl/session"
	"tau/loop"
)

func (in *invocation) grep(operands []string) error {
	pattern, err := in.pattern(operands[0])
	if err != nil {
		return err
	}
	result := errNothing
	visited := in.each(in.sources(operands[1:]), pattern.MayMatchJSON, func(s *session.Session, src source) {
		for e, line := range matchingLines(s, pattern) {
			result = nil
			m := match{SessionFile: s.Path(), SessionID: s.Header().ID}
			if !in.namesOnly {
				m.EntryID = e.ID
				m.Text = line
				m.Kind, _ = entryKind(e)
			}
			in.printMatch(safePath(src.name(s)), m, pattern.Regexp())
			if in.namesOnly || in.outErr != nil {
				break
			}
		}
		in.warn(s)
	})
	if visited == 0 {
		return in.noSession()
	}
	return result
}

// pattern compiles text with the flag m, so that ^ and $ hold for each line of a whole text too.
func (in *invocation) pattern(text string) (*search.Pattern, error) {
	if in.fixed {
		text = regexp.QuoteMeta(text)
	}
	if _, err := regexp.Compile(text); err != nil { // before flags are added that the user never typed
		return nil, fmt.Errorf("%w; -F searches for plain text", err)
	}
	if in.ignoreCase {
		text = "(?i)" + text
	}
	re, err := regexp.Compile("(?m)" + text)
	if err != nil {
		return nil, err
	}
	return search.New(re), nil
}

type match struct {
	SessionFile string `json:"sessionFile,omitempty"`
	SessionID   string `json:"sessionId"`
	EntryID     string `json:"entryId,omitempty"`
	Kind        string `json:"kind,omitempty"`
	Text        string `json:"text,omitempty"`
}

// printMatch prints a line with its first match marked, cut to the text around that.
func (in *invocation) printMatch(name string, m match, pattern *regexp.Regexp) {
	const margin = 120 // bytes
	switch {
	case in.json:
		in.record(m)
	case in.namesOnly:
		in.line(name)
	default:
		at := pattern.FindStringIndex(m.Text)
		before, matched, after := m.Text[:at[0]], m.Text[at[0]:at[1]], m.Text[at[1]:]
		in.write(in.paint(magenta, name), ":", in.paint(yellow, format.OneLine(m.EntryID)), ":", m.Kind, ":")
		in.line(format.ClipStart(before, margin), in.paint(bold+";"+red, matched), format.Clip(after, margin))
	}
}

// matchingLines yields the lines that match on all branches, each with its entry.
func matchingLines(s *session.Session, pattern *search.Pattern) iter.Seq2[*session.Entry, string] {
	return func(yield func(*session.Entry, string) bool) {
		for e := range s.Entries("") {
			for _, text := range texts(e) {
				// Search what a reader would see, so that colour cannot split a word.
				for line := range pattern.Lines(ansi.Strip(text)) {
					if !yield(e, line) {
						return
					}
				}
			}
		}
	}
}

// texts returns what people and models wrote in an entry.
func texts(e *session.Entry) []string {
	m := e.AsMessage()
	if m == nil {
		return appendStrings([]string{e.Name, e.Label}, e.Data)
	}
	all := []string{m.Summary, m.Command, m.Output}
	for _, block := range m.Content {
		all = append(all, block.Text)
		if block.Type == loop.BlockToolCall {
			all = append(all, block.Name)
			all = appendStrings(all, block.Arguments)
		}
	}
	return append(all, m.ErrorMessage)
}

// appendStrings appends the strings at any depth of a valid JSON value, less its keys.
func appendStrings(all []string, value []byte) []string {
	for {
		_, literal, after := rawjson.CutString(value)
		if literal == nil {
			return all
		}
		value = bytes.TrimLeft(after, " \t\r")
		isKey := bytes.HasPrefix(value, []byte(":"))
		if !isKey {
			all = append(all, rawjson.String(literal))
		}
	}
}
