package provider

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"tau/loop"
)

// When a server refuses a request, the client looks for a change that answers the
// refusal, and asks again. The changes that got a request through are kept as
// lessons for that server and model. Until a refusal there are none, so a request
// that the server accepts is never changed, and its prompt cache holds.
//
// A conversation that is too long is not dealt with here: the error says Overflow,
// and the caller compacts.

// An amendment is one kind of change.
type amendment struct {
	tries int // for one reply
	// apply changes q if that answers r. It returns "what was refused; what is done", or "".
	apply func(q *query, r *refusal) (change string)
}

// amendments holds every kind, the surest first.
var amendments = [...]amendment{
	{1, (*query).unpinBackend},
	{1, (*query).dropSignatures},
	{5, (*query).lowerCap},
	{2, (*query).renameSystemRole},
	{1, (*query).joinRoles},
	{8, (*query).omitField},
	{4, (*query).hideImages},
}

// lessons are what a server has taught about the requests that it takes for a model.
type lessons struct {
	staleThrough *loop.Message // replies up to here are sent without signatures
	signsCalls   bool          // calls without a signature need Gemini's stand-in

	mostOutput  int  // of the cap; 0 if unknown
	mostTotal   int  // of input and cap together; 0 if unknown
	capIsCredit bool // mostOutput is what the account could pay for

	alternates  bool // two messages in a row may not have one role
	noDeveloper bool // the role
	noSystem    bool // the role

	omitted     []omission
	otherCapKey bool // of max_tokens and max_completion_tokens

	hidden     map[imageKey]bool
	imageLimit int // the fewest images that were refused as too many; 0 if unknown
}

func (l lessons) clone() lessons {
	l.omitted = slices.Clone(l.omitted)
	l.hidden = maps.Clone(l.hidden)
	return l
}

// A Memory keeps what each server has refused, by model. The zero value is empty,
// and it is safe for concurrent use.
type Memory struct {
	mu      sync.Mutex
	lessons map[memoryKey]lessons
}

type memoryKey struct{ baseURL, api, model string }

func (c *Client) memory() *Memory { return cmp.Or(c.Memory, &c.ownMemory) }

func (m *Memory) recall(model *loop.Model) lessons {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lessons[memoryKey{model.BaseURL, model.API, model.ID}].clone()
}

func (m *Memory) keep(model *loop.Model, l lessons) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lessons == nil {
		m.lessons = make(map[memoryKey]lessons)
	}
	m.lessons[memoryKey{model.BaseURL, model.API, model.ID}] = l
}

// A trial is the changes made for one reply.
type trial struct {
	tried   [len(amendments)]int // how often each was
	changes []string
}

// amend changes q in answer to r, and reports whether it could.
func (t *trial) amend(q *query, r *refusal) bool {
	for kind, a := range &amendments {
		if t.tried[kind] == a.tries {
			continue
		}
		change := a.apply(q, r)
		if change == "" {
			continue
		}
		t.tried[kind]++
		// A second try at the same thing takes the place of the first in the report.
		subject, _, _ := strings.Cut(change, ";")
		t.changes = slices.DeleteFunc(t.changes, func(old string) bool { return strings.HasPrefix(old, subject+";") })
		t.changes = append(t.changes, change)
		return true
	}
	return false
}

// negotiate sends q, changed as often as the server's refusals call for.
func (c *Client) negotiate(ctx context.Context, q *query, emit func(loop.Delta)) (*loop.Message, error) {
	var t trial
	var refused loop.Usage
	var earlier *refusal
	for {
		message, err := c.send(ctx, q, emit)
		r, isRefusal := errors.AsType[*refusal](err)
		if isRefusal && len(message.Content) == 0 {
			q.suspectOverflow(r)
			amended := t.amend(q, r)
			if amended {
				refused.Add(&loop.Usage{Cost: message.Usage.Cost}) // not the tokens, which measure the context
				earlier = r
				continue
			}
		}
		message.Usage.Add(&refused)
		// The changes worked if the server answered, or went on to complain of something else.
		movedOn := isRefusal && earlier != nil && r.Message != earlier.Message &&
			(r.Overflow && !earlier.Overflow || r.Retryable && !earlier.Retryable)
		if len(t.changes) > 0 && (err == nil || len(message.Content) > 0 || movedOn) {
			c.memory().keep(q.Model, q.lessons)
			c.report(q.Model, t.changes)
		}
		if q.capIsCredit && message.StopReason == loop.StopLength {
			q.mostOutput = 0 // the cap now hurts, and the account may have been topped up
			q.capIsCredit = false
			c.memory().keep(q.Model, q.lessons)
		}
		return message, err
	}
}

func (c *Client) report(model *loop.Model, changes []string) {
	if c.Warn == nil {
		return
	}
	for _, change := range changes {
		c.Warn(oneShortLine(model.Provider + "/" + model.ID + " refused " + change))
	}
}

// unpinBackend lets Hugging Face choose, when the backend that was asked for fails.
func (q *query) unpinBackend(r *refusal) string {
	if q.pinnedBackend == "" || r.Status == 0 || r.Overflow {
		return ""
	}
	backend := q.pinnedBackend
	q.pinnedBackend = ""
	return "the backend " + backend + "; any other may answer"
}

// dropSignatures leaves out past thinking that the server rejects: because the
// conversation before it changed, say, or another account's key signed it.
func (q *query) dropSignatures(r *refusal) string {
	if r.Status/100 != 4 || !r.words.blamesSignatures() || len(q.Messages) == 0 {
		return ""
	}
	q.signsCalls = r.words.has("thought signature")
	if q.signsCalls && r.words.has("missing") && q.Model.API == APIChat {
		return "calls without a signature; they get a stand-in"
	}
	q.staleThrough = q.Messages[len(q.Messages)-1]
	return "the signatures of earlier thinking; that thinking is left out"
}

func (w wording) blamesSignatures() bool {
	if w.has("not supported", "unknown name") { // the field itself is refused
		return false
	}
	return w.has("bound to a different conversation", "invalid `signature`", "encrypted content",
		"items are not persisted", "thought signature") || w.has("signature") && w.has("thinking")
}
