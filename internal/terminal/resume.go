package terminal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"tau/internal/protocol"
	"tau/internal/terminal/editor"
	"tau/internal/terminal/render"
	"tau/internal/text/format"
)

// pickSession offers the sessions of this folder, or of all folders, and searches them for any query.
// Any command-line arguments are run in the one that is chosen.
func (s *sessionCommands) pickSession(all bool, selected, query string) {
	s.refresh() // the open session is left out, and a move just before may have changed which that is
	fetch(s.ui, protocol.ListSessions{All: all}, func(list protocol.Sessions) {
		items := s.sessionItems(list, all)
		d := s.dialogs.pick("Search the sessions of this folder", items, selected, nil)
		d.help = "Tab shows all · Ctrl+R renames"
		if all {
			d.title = "Search the sessions of every folder"
			d.help = "Tab shows this folder's · Ctrl+R renames"
		}
		d.answer = func(string) { s.resume(d.list.Items[d.list.Selected]) }
		d.cancel = s.input.cancelArguments
		d.keys = map[string]func(){"tab": func() { s.pickSession(!all, "", "") }}
		d.actions = map[string]func(string){"ctrl+r": func(path string) {
			s.rename(list, path, func() { s.pickSession(all, path, "") })
		}}
		d.narrow = func(typed string) {
			d.list = &editor.List{Items: editor.FilterByWords(items, typed)}
			s.searchSessions(d, items, all)
		}
		if query != "" {
			d.setField(query)
		}
	})
}

// sessionItems returns a picker item for each session except the open one.
func (s *sessionCommands) sessionItems(list protocol.Sessions, all bool) (items []editor.Item) {
	for _, info := range list.Sessions {
		if info.Path == s.status.SessionFile {
			continue
		}
		details := []string{
			string(info.State),
			format.Ago(time.Since(info.Modified)),
			format.Plural(info.MessageCount, "message"),
		}
		detail := strings.Join(details, " · ")
		if all {
			detail = s.workspace.shortPath(info.Cwd) + " · " + detail // first, as a narrow window cuts the end
		}
		title := render.Summary(cmp.Or(info.Name, info.FirstPrompt, info.ID))
		items = append(items, editor.Item{Label: title, Detail: detail, Value: info.Path})
	}
	return items
}

// searchSessions adds to the picker the sessions whose messages contain its filter. One search runs at a time,
// and the next uses whatever has been typed by then.
func (s *sessionCommands) searchSessions(d *dialog, items []editor.Item, all bool) {
	query := d.field.Text()
	if d.searching || strings.TrimSpace(query) == "" {
		return
	}
	d.searching = true
	s.call(protocol.SearchSessions{Query: query, All: all}, func(response *protocol.Response) {
		d.searching = false
		if !slices.Contains(s.dialogs.open, d) {
			return
		}
		if d.field.Text() == query {
			receive(s.ui, response, func(found protocol.SessionMatches) { addMatches(d.list, items, found) })
		} else {
			s.searchSessions(d, items, all)
		}
		if !d.searching {
			keys := d.held
			d.held = nil
			s.console.hold.replay(keys)
		}
	})
}

// addMatches adds to list those of items that the search found, each with the excerpt that matched.
func addMatches(list *editor.List, items []editor.Item, found protocol.SessionMatches) {
	excerpts := map[string]string{}
	for _, match := range found.Matches {
		excerpts[match.Path] = match.Excerpt
	}
	for _, listed := range list.Items {
		delete(excerpts, listed.Value)
	}
	for _, item := range items {
		if excerpt, ok := excerpts[item.Value]; ok {
			item.Preview = "“" + render.Summary(excerpt) + "”"
			list.Items = append(list.Items, item)
		}
	}
}

// resume opens a session. It repeats what a search found there, which may be further back than the history goes.
func (s *sessionCommands) resume(item editor.Item) {
	move(s, protocol.SwitchSession{SessionPath: item.Value}, func(protocol.Moved) {
		s.showMove("Resumed")
		if item.Preview != "" {
			s.transcript.afterHistory(func() { s.transcript.note("The search found " + item.Preview) })
		}
	})
}

func (s *sessionCommands) rename(list protocol.Sessions, path string, back func()) {
	old := ""
	for _, info := range list.Sessions {
		if info.Path == path {
			old = info.Name
		}
	}
	set := func(name string) {
		if strings.TrimSpace(name) != "" {
			s.tell(protocol.RenameSession{SessionPath: path, Name: name})
		}
		back()
	}
	d := s.dialogs.askText("Session name", old, set)
	d.cancel = back
}
