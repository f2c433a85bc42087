package rpc

import (
	"errors"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"tau/internal/protocol"
	"tau/internal/sys/fsutil"
	"tau/internal/text/format"
	"tau/internal/text/rawentry"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

// This file has the commands about sessions that need not be the open one.

func (c *call) listSessions(all bool) (any, error) {
	list := c.agent.Workspace().ListSessions
	return c.inBackground(func() (any, error) {
		sessions, err := list(all)
		if err != nil && len(sessions) > 0 { // only some folders could not be read
			c.server.Warnings.Note(err.Error())
			err = nil
		}
		return protocol.Sessions{Sessions: nonNil(sessions)}, err
	})
}

func (c *call) searchSessions(args *protocol.SearchSessions) (any, error) {
	words := strings.Fields(strings.ToLower(args.Query))
	if len(words) == 0 {
		return nil, errors.New(`field "query" is empty`)
	}
	list := c.agent.Workspace().ListSessions
	return c.inBackground(func() (any, error) {
		sessions, err := list(args.All)
		if len(sessions) > 0 { // only some folders could not be read, which list_sessions warns of
			err = nil
		}
		matches := []protocol.SessionMatch{}
		for _, info := range sessions {
			if excerpt, found := searchSession(info.Path, words); found {
				matches = append(matches, protocol.SessionMatch{Path: info.Path, Excerpt: excerpt})
			}
		}
		return protocol.SessionMatches{Matches: matches}, err
	})
}

// searchSession reports whether each word, in lower case, is in some prompt or reply. The excerpt has the first word.
func searchSession(path string, words []string) (excerpt string, found bool) {
	s, err := session.Read(path)
	if err != nil { // it has gone since it was listed
		return "", false
	}
	defer s.Close()
	missing := slices.Clone(words)
	for line := range s.RawEntries("") {
		text := messageText(line)
		lower := strings.ToLower(text)
		if before, _, has := strings.Cut(lower, words[0]); has && excerpt == "" {
			excerpt = excerptAt(text, utf8.RuneCountInString(before))
		}
		missing = slices.DeleteFunc(missing, func(word string) bool { return strings.Contains(lower, word) })
		if len(missing) == 0 {
			return excerpt, true
		}
	}
	return "", false
}

// messageText returns the text of a prompt or a reply, and "" for any other entry.
func messageText(line []byte) string {
	entry := rawentry.Read(line)
	if loop.Role(entry.Role) != loop.RoleUser && loop.Role(entry.Role) != loop.RoleAssistant {
		return ""
	}
	if rawjson.IsString(entry.Content) {
		return rawjson.String(entry.Content)
	}
	var texts []string
	entry.Blocks(func(kind, block []byte) {
		if string(kind) == string(loop.BlockText) {
			texts = append(texts, rawjson.StringAt(block, "text"))
		}
	})
	return strings.Join(texts, "\n")
}

// excerptAt returns one line of the text around its character number at.
func excerptAt(text string, at int) string {
	const (
		before = 12
		after  = 80
	)
	runes := []rune(text)
	return format.OneLine(string(runes[max(at-before, 0):min(at+after, len(runes))]))
}

func (c *call) renameSession(args *protocol.RenameSession) error {
	workspace := c.agent.Workspace()
	path := fsutil.UserHome().Abs(workspace.Cwd, args.SessionPath)
	if fsutil.SameFile(path, c.agent.State().SessionFile) {
		return nameSession(args.Name, c.agent.SetName)
	}
	return nameSession(args.Name, func(name string) error {
		if _, err := os.Stat(path); err != nil { // Open would make a session that is missing
			return err
		}
		s, err := session.Open(path, session.NewHeader(workspace.Cwd), workspace.SessionDir)
		if err != nil {
			return err
		}
		err = s.Append(&session.Entry{Type: session.TypeSessionInfo, Name: name})
		return errors.Join(err, s.Close())
	})
}

// nameSession puts a name on one line, and saves it unless it is empty.
func nameSession(given string, save func(name string) error) error {
	name := format.SessionName(given)
	if name == "" {
		return errors.New(`field "name" is empty`)
	}
	return save(name)
}
