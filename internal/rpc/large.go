package rpc

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"

	"tau/internal/protocol"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

// This file has the commands whose response can be as large as the session. Such
// a response reserves its place among the events at once, but is encoded piece by
// piece while it is written, so it is never in memory as a whole.

// pieces are the parts of a JSON text. Each is valid until the next, and none
// ends inside a string, so that each can be masked alone.
type pieces = iter.Seq[[]byte]

func (c *call) getMessages(last int) (any, error) {
	messages := c.agent.Messages()
	if last > 0 {
		messages = c.agent.LastMessages(last)
	}
	data := listObject("messages", slices.Values(messages), (*loop.Message).AppendJSON, "}")
	if responded := c.respondWithin(outboxRoom, data); !responded {
		c.respondInPieces(data, func() {})
	}
	return later{}, nil
}

func (c *call) getEntries(args *protocol.GetEntries) (any, error) {
	data := func(s *session.Session) pieces {
		entries := s.RawEntries(args.Since)
		if args.IDs != nil {
			entries = namedEntries(s, args.IDs)
		}
		return listObject("entries", entries, func(entry, dst []byte) []byte { return append(dst, entry...) }, closeWithLeaf(s))
	}
	return later{}, c.agent.Read(func(live *session.Session) error {
		if args.Since != "" && !live.Has(args.Since) {
			return fmt.Errorf(`field "since": the session has no entry %.40q`, args.Since)
		}
		if args.Since != "" && args.IDs != nil {
			return errors.New(`give the field "since" or "ids", not both`)
		}
		if responded := c.respondWithin(outboxRoom, data(live)); !responded {
			c.respondFromSnapshot(live, data)
		}
		return nil
	})
}

// namedEntries leaves out an id that is unknown, or whose entry is damaged.
func namedEntries(s *session.Session, ids []string) pieces {
	return func(yield func([]byte) bool) {
		var entry []byte
		for _, id := range ids {
			entry = s.AppendEntryJSON(entry[:0], id)
			if len(entry) > 0 && !yield(entry) {
				return
			}
		}
	}
}

func (c *call) sendBranch(s *session.Session) error {
	branch := protocol.Branch{EntryIDs: nonNil(s.BranchIDs(s.Leaf()))}
	for _, id := range slices.Backward(branch.EntryIDs) {
		if e := s.Entry(id); e != nil && e.Message != nil && e.Message.Role == loop.RoleUser {
			branch.LastPromptID = id
			break
		}
	}
	c.respond(branch, nil)
	return nil
}

func tree(s *session.Session) pieces { return between(`{"tree":`, s.TreeJSON(), closeWithLeaf(s)) }

func forkMessages(s *session.Session) pieces {
	prompts := func(yield func(protocol.ForkMessage) bool) {
		for entry := range s.Entries("") {
			m := entry.Message
			isPrompt := m != nil && m.Role == loop.RoleUser && m.Text() != ""
			if isPrompt && !yield(protocol.ForkMessage{EntryID: entry.ID, Text: m.Text()}) {
				return
			}
		}
	}
	appendPrompt := func(m protocol.ForkMessage, dst []byte) []byte { return protocol.AppendValue(dst, m) }
	return listObject("messages", prompts, appendPrompt, "}")
}

// fromWholeSession responds with data that reads every entry, however little it keeps. Only a small
// file is read under the agent's lock.
func (c *call) fromWholeSession(data func(*session.Session) pieces) (any, error) {
	return later{}, c.agent.Read(func(live *session.Session) error {
		file, err := os.Stat(live.Path())
		isSmall := err != nil || file.Size() <= outboxRoom
		if responded := isSmall && c.respondWithin(outboxRoom, data(live)); !responded {
			c.respondFromSnapshot(live, data)
		}
		return nil
	})
}

// respondFromSnapshot must be called under the agent's lock, so that the data matches the events before and after it.
func (c *call) respondFromSnapshot(live *session.Session, data func(*session.Session) pieces) {
	snapshot, err := live.Snapshot()
	if err != nil { // the file was moved, so only the agent can still read it
		c.respondWithin(math.MaxInt, data(live))
		return
	}
	c.respondInPieces(data(snapshot), func() {
		snapshot.Close()
		if err := snapshot.Err(); err != nil {
			// In a goroutine, since a closed outbox calls this under its lock.
			go c.server.reportError(snapshot.Path(), c.name, err)
		}
	})
}

// respondWithin responds with data as an ordinary record, unless it proves longer than limit.
func (c *call) respondWithin(limit int, data pieces) (responded bool) {
	out := c.openResponse(true).Key("data")
	for piece := range data {
		if len(out)+len(piece) > limit {
			return false
		}
		out = append(out, piece...)
	}
	c.peer.send(out.Close())
	return true
}

// respondInPieces queues a response that the peer's writer will make from data.
func (c *call) respondInPieces(data pieces, release func()) {
	record := between(string(c.openResponse(true).Key("data")), data, "}")
	masked := func(yield func([]byte) bool) {
		for piece := range record {
			if !yield(c.server.Secrets.MaskJSON(piece)) {
				return
			}
		}
	}
	c.peer.checkUnread(c.peer.out.add(nil, &stream{pieces: masked, release: release}))
}

// listObject returns an object that opens with an array under key, and ends with tail.
func listObject[T any](key string, items iter.Seq[T], appendItem func(T, []byte) []byte, tail string) pieces {
	list := func(yield func([]byte) bool) {
		var piece []byte
		for item := range items {
			piece = appendItem(item, piece)
			if !yield(piece) {
				return
			}
			piece = append(piece[:0], ',')
		}
	}
	return between(`{"`+key+`":[`, list, "]"+tail)
}

func between(head string, middle pieces, tail string) pieces {
	return func(yield func([]byte) bool) {
		if !yield([]byte(head)) {
			return
		}
		for piece := range middle {
			if !yield(piece) {
				return
			}
		}
		yield([]byte(tail))
	}
}

// closeWithLeaf returns the last member of get_entries and get_tree, and the closing brace.
func closeWithLeaf(s *session.Session) string {
	leaf := []byte(null)
	if s.Leaf() != "" {
		leaf = rawjson.AppendString(nil, s.Leaf())
	}
	return `,"leafId":` + string(leaf) + "}"
}
