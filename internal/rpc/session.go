package rpc

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"tau/internal/agent"
	"tau/internal/rawjson"
	"tau/internal/settings"
	"tau/internal/transcript"
	"tau/jsonl/session"
	"tau/loop"
)

// This file has the commands that read a session, or move to another.

func getMessages(c *call) (any, error) { return messagesData(c.agent.Messages()), nil }

func messagesData(messages []*loop.Message) appender {
	return member("messages", appender(func(dst []byte) []byte { return appendMessages(dst, messages) }))
}

func getLastAssistantText(c *call) (any, error) {
	return raw(rawjson.Builder(nil).Open().OptString("text", c.agent.LastAnswer()).Close()), nil
}

func getSessionStats(c *call) (any, error) { return c.agent.Stats(), nil }

type entriesArgs struct {
	Since string `json:"since"`
}

func getEntries(c *call, args entriesArgs) (any, error) {
	return nil, c.agent.Read(func(s *session.Session) error {
		if args.Since != "" && !s.Has(args.Since) {
			return fmt.Errorf(`field "since": the session has no entry %.40q`, args.Since)
		}
		return respondWithLeaf(c, s, "entries", func(dst []byte) []byte {
			dst = append(dst, '[')
			for entry := range s.RawEntries(args.Since) {
				if dst[len(dst)-1] != '[' {
					dst = append(dst, ',')
				}
				dst = append(dst, entry...)
			}
			return append(dst, ']')
		})
	})
}

func getTree(c *call) (any, error) {
	return nil, c.agent.Read(func(s *session.Session) error { return respondWithLeaf(c, s, "tree", s.AppendTreeJSON) })
}

// respondWithLeaf responds while the session stands still, so that the data is
// true of that point among the events.
func respondWithLeaf(c *call, s *session.Session, name string, value appender) error {
	c.respond(appender(func(dst []byte) []byte {
		return rawjson.Builder(value(rawjson.Builder(dst).Open().Key(name))).NullString("leafId", s.Leaf()).Close()
	}), nil)
	return errResponds
}

type forkPoint struct {
	EntryID string `json:"entryId"`
	Text    string `json:"text"`
}

func getForkMessages(c *call) (any, error) {
	points := []forkPoint{}
	err := c.agent.Read(func(s *session.Session) error {
		for entry := range s.Entries("") {
			if m := entry.Message; m != nil && m.Role == loop.RoleUser && m.Text() != "" {
				points = append(points, forkPoint{entry.ID, m.Text()})
			}
		}
		return s.Err()
	})
	return member("messages", points), err
}

type listArgs struct {
	All bool `json:"all"`
}

func listSessions(c *call, args listArgs) (any, error) {
	list := c.agent.Workspace().ListSessions
	return c.inBackground(func() (any, error) {
		sessions, err := list(args.All)
		return member("sessions", nonNil(sessions)), err
	})
}

type exportArgs struct {
	OutputPath string `json:"outputPath"`
}

func exportHTML(c *call, args exportArgs) (any, error) {
	state, path := c.agent.State(), args.OutputPath
	export := func(s *session.Session) error {
		target := settings.Abs(state.Cwd, cmp.Or(path, transcript.FileName(s, transcript.HTML)))
		if !filepath.IsLocal(path) || path[0] == '~' { // Pi echoes a plain relative path
			path = target
		}
		return transcript.WriteFile(target, s, transcript.Options{})
	}
	// A long page takes seconds, so it is made from a reader of its own.
	snapshot, err := session.Read(state.SessionFile)
	if err != nil { // the session has no file
		err = c.agent.Read(export)
		return member("path", path), err
	}
	return c.inBackground(func() (any, error) {
		defer snapshot.Close()
		err := export(snapshot)
		return member("path", path), err
	})
}

type nameArgs struct {
	Name string `json:"name" rpc:"required"`
}

func setSessionName(c *call, args nameArgs) (any, error) {
	lines := strings.FieldsFunc(args.Name, func(r rune) bool { return r == '\r' || r == '\n' })
	name := strings.TrimSpace(strings.Join(lines, " "))
	if name == "" {
		return nil, errors.New(`field "name" is empty`)
	}
	return nil, c.agent.SetName(name)
}

type labelArgs struct {
	EntryID string `json:"entryId" rpc:"required"`
	Label   string `json:"label"`
}

func setLabel(c *call, args labelArgs) (any, error) {
	return nil, c.agent.SetLabel(args.EntryID, strings.TrimSpace(args.Label))
}

// notCancelled is Pi's answer to a move; in tau no extension can cancel one.
var notCancelled = raw(`{"cancelled":false}`)

type newSessionArgs struct {
	ParentSession string `json:"parentSession"`
}

func newSession(c *call, args newSessionArgs) (any, error) {
	return notCancelled, c.agent.NewSession(args.ParentSession)
}

type switchSessionArgs struct {
	SessionPath string `json:"sessionPath" rpc:"required"`
}

func switchSession(c *call, args switchSessionArgs) (any, error) {
	if args.SessionPath == "" {
		return nil, errors.New(`field "sessionPath" is empty`)
	}
	return notCancelled, c.agent.SwitchSession(args.SessionPath)
}

type forkArgs struct {
	EntryID string `json:"entryId" rpc:"required"`
}

func fork(c *call, args forkArgs) (any, error) {
	text, err := c.agent.Fork(args.EntryID)
	return raw(rawjson.Builder(nil).Open().String("text", text).Bool("cancelled", false).Close()), err
}

func clone(c *call) (any, error) { return notCancelled, c.agent.Clone() }

func navigateTree(c *call, to agent.Navigation) (any, error) {
	return nil, respondsUnless(c.agent.Navigate(to, func(result *agent.Navigated, err error) { c.respond(result, err) }))
}
