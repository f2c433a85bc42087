// Package sessions is what tau builds on top of the session files of jsonl/session:
// finding the one that a user means, telling how its last run stands, and the
// inbox of messages that wait for it.
//
// All three programs use it. Everything it knows comes from the files and their
// locks, so it needs no daemon, stays right after a process is killed, and works
// on Pi's sessions too.
package sessions

import (
	"fmt"
	"strings"
)

// These are tau's additions to Pi's session format. Each is the customType of an
// entry or a message. Stored sessions contain them, so none may change.
const (
	// TypeChanges holds a changes.Record.
	TypeChanges = "tau.changes"
	// TypeSandbox holds the sandbox that the session ran in.
	TypeSandbox = "tau.sandbox"
	// TypeNetwork holds a [Network].
	TypeNetwork = "tau.network"
	// TypeSetup holds the flags that a later process must apply again. Most sessions have none.
	TypeSetup = "tau.setup"
	// TypeOutcome holds an [Outcome], where the messages cannot tell how a run ended.
	// It counts until the next run's first message.
	TypeOutcome = "tau.outcome"
	// TypeUnsent holds a message that was still queued when the session was left.
	TypeUnsent = "tau.unsent"
	// TypeNavigate holds nothing. It records a move to another branch, since a file's last entry is its leaf.
	TypeNavigate = "tau.navigate"
	// TypeResume holds nothing. It records that a run went on with no new message.
	TypeResume = "tau.resume"
	// TypeRemark is a message in which tau itself speaks to the model, and wants a reply.
	TypeRemark = "tau.remark"
	// TypeCheck holds a [Check]. One that has not passed is saved just before a reply that
	// may end the run, so that no kill can leave an unchecked answer that looks done.
	// With --until one also follows the prompt, so that the run cannot be resumed without it.
	TypeCheck = "tau.check"
	// TypeUnfinished holds an [Unfinished]. It is saved just before a reply that has no calls and
	// is no answer either, so that no kill can leave that reply looking done or lose the remark on it.
	TypeUnfinished = "tau.unfinished"
	// TypeAnswer holds, as "result", the typed answer that the next reply gives as its text.
	// It is saved first, so that no kill can leave that reply without it.
	TypeAnswer = "tau.answer"
)

// Grants are what the --allow flags let a sandbox's tools do. A session stores them
// in its tau.sandbox entry for people to read; they are never restored from there.
type Grants struct {
	AllowWrite  []string `json:"write,omitempty"`
	AllowRead   []string `json:"read,omitempty"`
	AllowSocket []string `json:"sockets,omitempty"`
	AllowHost   []string `json:"hosts,omitempty"`
	AllowEnv    []string `json:"env,omitempty"` // names, never values
	AllowNet    bool     `json:"network,omitempty"`
	AllowWeaker bool     `json:"weaker,omitempty"`
}

// String returns the grants as the flags that give them, or "" if there are none.
func (g Grants) String() string {
	var flags []string
	add := func(flag string, values []string) {
		for _, value := range values {
			flags = append(flags, flag+" "+value)
		}
	}
	add("--allow-write", g.AllowWrite)
	add("--allow-read", g.AllowRead)
	add("--allow-socket", g.AllowSocket)
	add("--allow-host", g.AllowHost)
	add("--allow-env", g.AllowEnv)
	if g.AllowNet {
		flags = append(flags, "--allow-net")
	}
	if g.AllowWeaker {
		flags = append(flags, "--allow-weaker")
	}
	return strings.Join(flags, " ")
}

// Network is the data of a tau.network entry: each HOST:PORT that the tools asked
// for through --allow-host since the previous such entry.
type Network struct {
	Reached []string `json:"reached,omitempty"`
	Refused []string `json:"refused,omitempty"`
	Omitted int      `json:"omitted,omitempty"` // refused requests that did not fit in the list
}

// String describes the entry in one line.
func (n Network) String() string {
	var parts []string
	if len(n.Reached) > 0 {
		parts = append(parts, "reached "+strings.Join(n.Reached, ", "))
	}
	if len(n.Refused) > 0 {
		parts = append(parts, "refused "+strings.Join(n.Refused, ", "))
	}
	if n.Omitted > 0 {
		parts = append(parts, fmt.Sprintf("refused %d more", n.Omitted))
	}
	return strings.Join(parts, "; ")
}
