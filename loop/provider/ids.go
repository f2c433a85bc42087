package provider

import (
	"hash/fnv"
	"strconv"
	"strings"

	"tau/loop"
)

const (
	maxName         = 64 // of a tool, and of a call id outside chat completions
	maxChatID       = 40
	mistralIDLength = 9
)

// callIDs gives the calls of one request distinct ids that its API accepts. The
// same transcript always gets the same ids.
type callIDs struct {
	*query
	usedBy map[string]*loop.Message
}

func newCallIDs(q *query) callIDs {
	return callIDs{q, make(map[string]*loop.Message, len(q.Messages)/2)}
}

// assign returns the calls of a reply, with their ids.
func (ids callIDs) assign(reply *loop.Message, native bool) (calls []call) {
	// A chat model gets its own ids back as they are, even if it repeats them in
	// later replies: some read the tool's name from them.
	verbatim := native && ids.Model.API == APIChat && ids.vendor != "mistral"
	for i := range reply.Content {
		block := &reply.Content[i]
		if block.Type != loop.BlockToolCall {
			continue
		}
		id := block.ID
		if !verbatim {
			id, _, _ = strings.Cut(id, "|") // Responses stores call_id|item_id
			id = toName(id)
		}
		for attempt := len(ids.usedBy); !ids.available(id, reply, verbatim); attempt++ {
			id = derivedID(block.ID + strconv.Itoa(attempt))
		}
		ids.usedBy[id] = reply
		calls = append(calls, call{block: block, id: id})
	}
	return calls
}

func (ids callIDs) available(id string, reply *loop.Message, verbatim bool) bool {
	user := ids.usedBy[id]
	switch {
	case id == "" || user == reply:
		return false
	case verbatim:
		return true
	case user != nil:
		return false
	case ids.vendor == "mistral":
		return len(id) == mistralIDLength && !strings.ContainsAny(id, "_-")
	}
	return ids.Model.API != APIChat || len(id) <= maxChatID
}

// derivedID returns nine letters and digits, which every API accepts.
func derivedID(seed string) string {
	hash := fnv.New64a()
	hash.Write([]byte(seed))
	digits := strconv.FormatUint(hash.Sum64()|1<<63, 36)
	return digits[len(digits)-mistralIDLength:]
}

func isNotNameRune(r rune) bool {
	return !('a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-')
}

// toName makes text fit the pattern that APIs demand of names and ids.
func toName(text string) string {
	name := strings.Map(func(r rune) rune {
		if isNotNameRune(r) {
			return '_'
		}
		return r
	}, text)
	return name[:min(len(name), maxName)]
}
