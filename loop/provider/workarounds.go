package provider

import (
	"fmt"
	"slices"
	"strings"

	"tau/loop"
)

// workarounds are the changes that one server needs in the requests for one model.
//
// There are none until the server refuses a request, so a request that it accepts is never changed and its prompt
// cache holds. A conversation that is too long has no workaround: the error says Overflow, and the caller compacts.
type workarounds struct {
	lastStaleMessage *loop.Message // replies up to here are sent without signatures
	signAllCalls     bool          // calls without a signature get Gemini's placeholder

	maxOutput        int  // the highest output cap; 0 if unknown
	maxTotal         int  // the limit on input and cap together; 0 if unknown
	capIsCreditLimit bool // maxOutput is what the account could pay for

	alternateRoles  bool // two messages in a row may not have the same role
	noDeveloperRole bool
	noSystemRole    bool

	omitted    []omission
	swapCapKey bool // use the other one of max_tokens and max_completion_tokens

	lastHiddenImage imageKey // a note stands in for this image, and for all before it
	imageLimit      int      // the smallest number of images that was refused as too many; 0 if unknown
}

// workaroundKey names the server and model that the workarounds are for.
func (q *preparedRequest) workaroundKey() [3]string {
	return [3]string{q.Model.BaseURL, q.Model.API, q.Model.ID}
}

// fixes lists the kinds of change that can answer a refusal, and how often each is tried for one reply.
// A fix that applies changes the request and returns "what was refused; what is done". Otherwise it returns "".
var fixes = [...]struct {
	maxTries int
	apply    func(*preparedRequest, *refusal) string
}{
	{1, (*preparedRequest).unpinBackend},
	{1, (*preparedRequest).dropSignatures},
	{5, (*preparedRequest).lowerCap},
	{2, (*preparedRequest).renameSystemRole},
	{1, (*preparedRequest).joinRoles},
	{8, (*preparedRequest).omitField},
	{4, (*preparedRequest).hideImages},
}

// A fixLog records the changes made for one reply.
type fixLog struct {
	tries   [len(fixes)]int
	changes []string
}

// tryFix changes q in answer to r, and reports whether it could.
func (l *fixLog) tryFix(q *preparedRequest, r *refusal) bool {
	for kind, fix := range &fixes {
		if l.tries[kind] == fix.maxTries {
			continue
		}
		change := fix.apply(q, r)
		if change == "" {
			continue
		}
		l.tries[kind]++
		// A second try at the same thing replaces the first in the warnings.
		subject, _, _ := strings.Cut(change, ";")
		l.changes = slices.DeleteFunc(l.changes, func(old string) bool { return strings.HasPrefix(old, subject+";") })
		l.changes = append(l.changes, change)
		return true
	}
	return false
}

// unpinBackend lets Hugging Face choose a backend, when the one that was asked for fails.
func (q *preparedRequest) unpinBackend(r *refusal) string {
	if q.pinnedBackend == "" || r.Status == 0 || r.Overflow {
		return ""
	}
	backend := q.pinnedBackend
	q.pinnedBackend = ""
	return "the backend " + backend + "; any other may answer"
}

// dropSignatures leaves out past thinking that the server rejects, for example because
// the conversation before it changed or another account's key signed it.
func (q *preparedRequest) dropSignatures(r *refusal) string {
	if r.cause != staleSignature && r.cause != missingSignature || len(q.Messages) == 0 {
		return ""
	}
	q.signAllCalls = strings.Contains(strings.ReplaceAll(r.text, "_", " "), "thought signature") // it is Gemini
	if r.cause == missingSignature && q.Model.API == APIChat {
		return "calls without a signature; they get a stand-in"
	}
	q.lastStaleMessage = q.Messages[len(q.Messages)-1]
	return "the signatures of earlier thinking; that thinking is left out"
}

// minUsefulCap is the output cap below which a request is pointless.
const minUsefulCap = 64

// lowerCap answers a refusal that the output cap caused.
func (q *preparedRequest) lowerCap(r *refusal) string {
	lower := r.limit
	switch r.cause {
	case overflowWithCap:
		return q.fitCapBesideInput(r)
	case capOverCredit:
		lower = r.limit * 9 / 10 // the balance only falls
	case capTooHigh:
	default:
		return ""
	}
	if lower < minUsefulCap || q.sentCap > 0 && lower >= q.sentCap {
		return ""
	}
	q.maxOutput = lower
	q.capIsCreditLimit = r.cause == capOverCredit
	return fmt.Sprintf("the output cap; replies are limited to %d tokens", lower)
}

// fitCapBesideInput gives the cap the room that the input leaves under r's limit.
// If that is little, it leaves the refusal to a compaction.
func (q *preparedRequest) fitCapBesideInput(r *refusal) string {
	if q.sentCap == 0 || r.input == 0 && r.total < q.sentCap {
		return "" // the server did not count the cap
	}
	// Some servers stop counting at the first token too many, so the estimate is a lower bound.
	input := max(r.input, r.total-q.sentCap, q.inputTokens)
	room := r.limit - input - r.limit/50
	if room >= q.sentCap || q.maxOutputOnce > 0 { // the figures do not explain the refusal
		room = min(room, q.sentCap/2)
	}
	if room < minUsefulCap || room < minAnswerTokens && slices.ContainsFunc(q.Messages, isReply) {
		return ""
	}
	q.maxTotal = r.limit
	q.maxOutputOnce = room
	return fmt.Sprintf("the output cap; it is lowered so that input and output fit %d tokens", r.limit)
}

// renameSystemRole answers a server or chat template that lacks the role of the
// system prompt: "developer" becomes "system", and "system" becomes "user".
func (q *preparedRequest) renameSystemRole(r *refusal) string {
	if r.cause != noDeveloperRole && r.cause != noSystemRole || !q.hasSystem() {
		return ""
	}
	if q.systemRole() == "developer" && q.Model.API != APIAnthropic && q.Model.API != APIGemini {
		q.noDeveloperRole = true
		return `the role "developer"; the system prompt has the role "system"`
	}
	if r.cause != noSystemRole {
		return ""
	}
	q.noSystemRole = true
	return "a system prompt; it goes with the first user message"
}

// joinRoles answers a chat template that wants user and assistant to take turns.
// An abort, a compaction or a queued message leaves two user messages in a row.
func (q *preparedRequest) joinRoles(r *refusal) string {
	if r.cause != repeatedRole || q.alternateRoles {
		return ""
	}
	q.alternateRoles = true
	return "two messages in a row from one side; they are joined"
}
