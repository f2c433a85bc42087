package main

import (
	"fmt"
	"iter"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"tau/internal/changes"
	"tau/internal/sys/cli"
	"tau/internal/text/ansi"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

func (in *invocation) show(s *session.Session) error {
	if in.follow && s.Path() == "" {
		return cli.UsageError("--follow needs a file, not a pipe")
	}
	leaf, err := in.leaf(s)
	if err != nil {
		return err
	}
	in.showEntries(s, s.Branch(leaf))
	if in.follow {
		return in.watch(s)
	}
	return nil
}

// watch shows what is appended to s, on any branch, until the process is stopped or nobody reads it.
func (in *invocation) watch(s *session.Session) error {
	const interval = 100 * time.Millisecond
	// While the session is quiet nothing is written, so no failed write would tell that the reader has gone.
	var hungUp atomic.Bool
	if file, ok := in.stdout.(*os.File); ok {
		go func() { hungUp.Store(cli.WaitForHangup(file)) }()
	}
	last := ""
	unseen := func(yield func(*session.Entry) bool) {
		for e := range s.Entries(last) {
			last = e.ID
			if !yield(e) {
				return
			}
		}
	}
	for range unseen { // skip what was there at the start
	}
	for {
		in.warn(s)
		in.flush()
		if in.outErr != nil || hungUp.Load() {
			return nil
		}
		time.Sleep(interval)
		if err := s.Refresh(); err != nil {
			return err
		}
		in.showEntries(s, unseen)
	}
}

// showEntries prints entries as a conversation. Without --full, thinking, tool
// arguments and output are cut to their first lines.
func (in *invocation) showEntries(s *session.Session, entries iter.Seq[*session.Entry]) {
	c := conversation{printer: &in.printer, maxLines: 12, log: lazyLog(s)}
	if in.full {
		c.maxLines = 0
	}
	for e := range entries {
		if in.json {
			in.rawRecord(s.AppendEntryJSON(nil, e.ID))
		} else {
			c.entry(e, s.Label(e.ID))
		}
		if in.outErr != nil {
			return
		}
	}
}

// A conversation prints each message under a heading. Its text is indented, so
// that it cannot pass for one.
type conversation struct {
	*printer
	maxLines int // 0 for no limit
	log      func() *changes.Log
}

func (c conversation) entry(e *session.Entry, label string) {
	m := e.AsMessage()
	isChoice := e.Type == session.TypeModelChange || e.Type == session.TypeThinkingLevel
	switch {
	case isChoice, e.Type == session.TypeSessionInfo && e.Name != "":
		c.heading(e, describe(e), label)
	case isRecord(e):
		line, hasLater := c.log().TurnLine(e.ID)
		if hasLater {
			return
		}
		c.heading(e, line, label)
	case m == nil, m.Role == loop.RoleCustom && !m.Display && c.maxLines > 0:
		return
	default:
		c.heading(e, subject(m), label)
		c.message(m)
	}
	c.line()
}

func (c conversation) heading(e *session.Entry, subject, label string) {
	kind, colour := entryKind(e)
	c.write(c.paint(bold, c.paint(colour, kind)))
	if subject != "" {
		c.write(" ", format.OneLine(subject))
	}
	c.write("  ", c.paint(yellow, format.OneLine(e.ID)))
	if !e.Timestamp.IsZero() {
		c.write("  ", c.paint(dim, e.Timestamp.Local().Format(time.DateTime)))
	}
	if label != "" {
		c.write(c.paint(magenta, " ["+format.OneLine(label)+"]"))
	}
	c.line()
}

func subject(m *loop.Message) string {
	switch {
	case m.Role == loop.RoleAssistant:
		return m.Model
	case m.Role == loop.RoleToolResult && m.IsError:
		return m.ToolName + " (failed)"
	case m.Role == loop.RoleToolResult:
		return m.ToolName
	case m.Role == loop.RoleBashExecution && m.Cancelled:
		return "(cancelled)"
	case m.ExitCode != nil && *m.ExitCode != 0:
		return fmt.Sprintf("(exit %d)", *m.ExitCode)
	case m.TokensBefore > 0:
		return "of " + format.Count(m.TokensBefore) + " tokens"
	}
	return m.CustomType
}

func (c conversation) message(m *loop.Message) {
	if m.Role == loop.RoleBashExecution {
		c.text("  $ ", m.Command, plain, 0)
		c.text("  ", m.Output, dim, c.maxLines)
	}
	c.text("  ", m.Summary, plain, 0)
	for _, block := range m.Content {
		switch {
		case block.Type == loop.BlockText && m.Role == loop.RoleToolResult:
			c.text("  ", block.Text, dim, c.maxLines)
		case block.Type == loop.BlockText:
			c.text("  ", block.Text, plain, 0)
		case block.Type == loop.BlockThinking:
			c.text("  ~ ", block.Text, dim, c.maxLines)
		case block.Type == loop.BlockImage:
			c.text("  ", "[image: "+block.MimeType+"]", dim, 0)
		case block.Type == loop.BlockToolCall:
			c.call(block)
		}
	}
	if m.Role == loop.RoleToolResult {
		c.text("  ", rawjson.StringAt(m.Details, "diff"), plain, c.maxLines)
	}
	if m.Failed() {
		c.text("  ", failure(m), red, 0)
	}
}

func (c conversation) call(block loop.Block) {
	c.line("  ", c.paint(cyan, "→ "+format.OneLine(block.Name)))
	_ = rawjson.Object(block.Arguments, func(key, value []byte) { // a decoded call's arguments are an object
		text := string(value)
		if rawjson.IsString(value) {
			text = rawjson.String(value)
		}
		name := format.OneLine(string(key))
		if strings.Contains(strings.Trim(text, "\n"), "\n") {
			c.line("    ", name, ":")
			c.text("      ", text, plain, c.maxLines)
		} else {
			c.text("    ", name+": "+text, plain, c.maxLines)
		}
	})
}

// text prints safe lines behind a margin. With a limit, long lines are cut too.
func (c conversation) text(margin, text string, s style, limit int) {
	const longLine = 400
	text = strings.Trim(ansi.Strip(text), "\n")
	shown := 0
	for line := range strings.Lines(text) {
		if limit > 0 && shown == limit {
			c.line(margin, c.paint(dim, fmt.Sprintf("… %s lines in all", format.Count(strings.Count(text, "\n")+1))))
			return
		}
		line = strings.TrimSuffix(line, "\n")
		if limit > 0 && len(line) > longLine {
			line = ansi.Truncate(line, longLine)
		}
		shown++
		if line == "" {
			c.line(strings.TrimRight(margin, " "))
		} else {
			c.line(margin, c.paint(s, line))
		}
	}
}
