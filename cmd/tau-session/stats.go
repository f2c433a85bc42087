package main

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tau/internal/text/format"
	"tau/internal/text/rawentry"
	"tau/jsonl/session"
	"tau/loop"
)

func (in *invocation) stats(operands []string) error {
	sources := in.sources(operands)
	// A file's name starts with its time, so what a fork copied counts where it was first written.
	slices.SortStableFunc(sources, func(a, b source) int {
		return cmp.Compare(filepath.Base(a.path), filepath.Base(b.path))
	})
	t := &totals{by: in.by, groups: map[string]*group{}, seed: maphash.MakeSeed()}
	if len(sources) > 1 {
		t.seen = map[uint64]struct{}{}
	}
	visited := in.each(sources, nil, func(s *session.Session, _ source) {
		t.add(s)
		in.warn(s)
	})
	rows := t.rows()
	switch {
	case visited == 0:
		return in.noSession()
	case len(rows) == 0:
		return errNothing
	case in.json:
		for _, g := range rows {
			in.record(g)
		}
	case in.by == "":
		in.total(rows[0])
	case in.by == "tool":
		in.toolTable(rows)
	default:
		in.groupTable(in.by, rows)
	}
	return nil
}

// totals adds up sessions, as a whole or in groups.
type totals struct {
	by     string // "day", "model", "project", "session" or "tool", or "" for one total
	groups map[string]*group

	// Forks copy entries, so over several files each is known by a hash of its id and time.
	seen map[uint64]struct{}
	seed maphash.Seed

	sessions int
}

// A group is one row of totals. Its JSON extends that of get_session_stats.
type group struct {
	Key string `json:"key,omitempty"`
	session.Stats
	ToolErrors   *int        `json:"toolErrors,omitempty"`
	CacheHitRate float64     `json:"cacheHitRate"`
	CacheMisses  cacheMisses `json:"cacheMisses,omitzero"`
	DurationMs   int64       `json:"durationMs"`
	Sessions     int         `json:"sessions"`

	lastSession int
}

// add counts a session. The time between two entries goes to the later one's group.
func (t *totals) add(s *session.Session) {
	t.sessions++
	var clock time.Time
	key := t.keyFunc(s)
	var cache cacheWatch
	for entry := range s.RawEntries("") {
		head := rawentry.ReadHead(entry)
		at, _ := time.Parse(time.RFC3339, string(head.Timestamp)) // no time adds no duration
		name := key(entry, at)
		kind := session.Type(head.Type)
		isNew := t.markSeen(head)
		if !isNew {
			cache.observe(kind, new(session.Stats).Count(entry), at) // the entry after a copy builds on its cache
			continue
		}
		var elapsed time.Duration
		if at.After(clock) {
			if !clock.IsZero() {
				elapsed = at.Sub(clock)
			}
			clock = at
		}
		if t.by == "tool" {
			t.addTools(entry, elapsed)
			continue
		}
		g := t.group(name)
		before := g.Stats
		counted := g.Count(entry)
		g.CacheMisses.add(cache.observe(kind, counted, at))
		if g.Stats != before {
			t.countSession(g)
		}
		g.DurationMs += elapsed.Milliseconds()
	}
	if g := t.groups[s.Path()]; t.by == "session" && g != nil {
		g.Key = s.Header().ID
		g.SessionFile = s.Path()
		g.SessionID = s.Header().ID
	}
	if t.by == "" {
		total := t.group("")
		total.Sessions = t.sessions
		if t.seen == nil {
			total.SessionFile = s.Path()
			total.SessionID = s.Header().ID
		}
	}
}

// keyFunc returns what names the group of each entry of s in turn.
func (t *totals) keyFunc(s *session.Session) func(entry []byte, at time.Time) string {
	const unknown = "unknown"
	model := unknown
	return func(entry []byte, at time.Time) string {
		switch t.by {
		case "project":
			return cmp.Or(s.Header().Cwd, unknown)
		case "session":
			return s.Path() // not the id, which sessions of two directories can share
		case "day":
			if at.IsZero() {
				return unknown
			}
			return at.Local().Format(time.DateOnly)
		case "model":
			// Entries that name no model go to the one in use. A usage entry does not change that.
			e := rawentry.Read(entry)
			if len(e.Model) == 0 {
				return model
			}
			named := format.Model(string(e.Provider), string(e.Model))
			if session.Type(e.Type) != session.TypeUsage {
				model = named
			}
			return named
		}
		return ""
	}
}

func (t *totals) addTools(entry []byte, elapsed time.Duration) {
	e := rawentry.Read(entry)
	e.ToolCalls(func(name []byte) {
		g := t.group(string(name))
		g.ToolCalls++
		t.countSession(g)
	})
	if loop.Role(e.Role) == loop.RoleToolResult {
		g := t.group(string(e.ToolName))
		g.Count(entry)
		t.countSession(g)
		g.DurationMs += elapsed.Milliseconds()
		if e.IsError {
			*g.ToolErrors++
		}
	}
}

// markSeen remembers an entry, and reports whether no earlier file had it.
func (t *totals) markSeen(head rawentry.Head) (isNew bool) {
	if t.seen == nil {
		return true
	}
	key := maphash.Comparable(t.seed, [2]string{string(head.ID), string(head.Timestamp)})
	_, isCopy := t.seen[key]
	t.seen[key] = struct{}{}
	return !isCopy
}

func (t *totals) group(key string) *group {
	g := t.groups[key]
	if g == nil {
		g = &group{Key: key}
		if t.by == "tool" {
			g.ToolErrors = new(0)
		}
		t.groups[key] = g
	}
	return g
}

// countSession notes that the current session has added to g.
func (t *totals) countSession(g *group) {
	if g.lastSession != t.sessions {
		g.lastSession = t.sessions
		g.Sessions++
	}
}

// rows returns the groups that have something to show: days in order, others largest first.
func (t *totals) rows() []*group {
	rows := slices.Collect(maps.Values(t.groups))
	rows = slices.DeleteFunc(rows, func(g *group) bool { return g.Sessions == 0 })
	for _, g := range rows {
		if prompt := g.Tokens.Input + g.Tokens.CacheRead + g.Tokens.CacheWrite; prompt > 0 {
			g.CacheHitRate = float64(g.Tokens.CacheRead) / float64(prompt)
		}
	}
	slices.SortFunc(rows, func(a, b *group) int {
		if t.by == "day" {
			return cmp.Compare(a.Key, b.Key)
		}
		return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.ToolCalls, a.ToolCalls), cmp.Compare(a.Key, b.Key))
	})
	return rows
}

func (p *printer) toolTable(rows []*group) {
	table := [][]string{{"TOOL", "CALLS", "RESULTS", "ERRORS", "DURATION"}}
	for _, g := range rows {
		table = append(table, []string{
			format.OneLine(g.Key), format.Count(g.ToolCalls), format.Count(g.ToolResults),
			format.Count(*g.ToolErrors), g.duration(),
		})
	}
	p.table("lrrrr", table)
}

func (p *printer) groupTable(by string, rows []*group) {
	table := [][]string{{strings.ToUpper(by), "SESSIONS", "MESSAGES", "CALLS", "TOKENS", "CACHED", "COST", "DURATION"}}
	for _, g := range rows {
		table = append(table, []string{
			format.OneLine(g.Key), format.Count(g.Sessions), format.Count(g.TotalMessages), format.Count(g.ToolCalls),
			format.Count(g.Tokens.Total), g.cacheHits(), format.TotalCost(g.Cost, g.UnpricedReplies), g.duration(),
		})
	}
	p.table("lrrrrrrr", table)
}

func (p *printer) total(g *group) {
	row := func(name, value string) { p.line(p.paint(bold, name), padding(name, 12), value) }
	if g.SessionID != "" {
		row("session", format.OneLine(g.SessionID))
	} else {
		row("sessions", format.Count(g.Sessions))
	}
	row("messages", fmt.Sprintf("%s (%s user, %s assistant, %s tool results)", format.Count(g.TotalMessages),
		format.Count(g.UserMessages), format.Count(g.AssistantMessages), format.Count(g.ToolResults)))
	row("tool calls", format.Count(g.ToolCalls))
	row("tokens", fmt.Sprintf("%s (%s input, %s output, %s cache read, %s cache write)", format.Count(g.Tokens.Total),
		format.Count(g.Tokens.Input), format.Count(g.Tokens.Output),
		format.Count(g.Tokens.CacheRead), format.Count(g.Tokens.CacheWrite)))
	row("cache hits", g.cacheHits())
	row("cost", format.TotalCost(g.Cost, g.UnpricedReplies))
	if g.CacheMisses.Count > 0 {
		row("misses", g.CacheMisses.describe(g.Cost))
	}
	row("duration", g.duration())
	if g.CacheMisses.suggestLongCache(g.Cost) {
		p.line("Pauses let the cache expire. PI_CACHE_RETENTION=long keeps it for longer, at a higher price for each write.")
	}
}

func (g *group) cacheHits() string { return fmt.Sprintf("%.1f%%", 100*g.CacheHitRate) }

func (g *group) duration() string {
	return format.Duration(time.Duration(g.DurationMs) * time.Millisecond)
}
