package sessions

import (
	"cmp"
	"slices"
	"time"

	"tau/internal/sys/fsutil"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

// A Row describes a session for a listing.
type Row struct {
	session.Info
	Status
	PID     int `json:"pid,omitempty"` // of the tau that holds it, if that can be seen from here
	Pending int `json:"pending"`       // messages that wait in its inbox

	Waiting *Waiting `json:"waiting,omitempty"` // nil unless it is running
}

// List describes the sessions in some folders, newest first, as [session.ListFunc] finds them.
func List(dirs ...string) ([]Row, error) {
	holders := newHolders()
	return session.ListFunc(func(s *session.Session) Row { return describe(s, holders) }, dirs...)
}

// Describe returns the row of a session that is open to be read.
func Describe(s *session.Session) Row { return describe(s, newHolders()) }

func describe(s *session.Session, holders holders) Row {
	row := fromEntries(s)
	if s.Path() == "" { // a stream has no lock and no inbox
		return row
	}
	release, held := fsutil.ProbeLock(s.Path())
	if !held && row.State == Interrupted {
		// The run may have ended since the file was read. While the probe lasts, no other can begin.
		leaf := s.Leaf()
		_ = s.Refresh() // if it fails, what was read still stands
		if s.Leaf() != leaf {
			row = fromEntries(s)
		}
	}
	release()
	if held {
		row.Waiting = waitingIn(s)
		row.Status = Status{State: Running}
		row.PID = holders.of(s.Path())
	}
	row.Pending, _ = Pending(s.Path()) // no run would take from an inbox that cannot be read
	return row
}

func fromEntries(s *session.Session) Row {
	info := s.Info() // first, because it reads forwards, and leaves a short file in memory for LastRun
	return Row{Info: info, Status: LastRun(s, s.Leaf()).Status}
}

// Waiting says what the tau that holds a session is waiting for. It is read from the entries that
// a run saves anyway, so it costs the run nothing.
type Waiting struct {
	For   string    `json:"for"` // "model", "retry", "tool", "check" or "prompt"
	Since time.Time `json:"since"`
	Tool  string    `json:"tool,omitempty"`
	// Detail is the start of the tool's main argument, the error that is being retried, or the check's command.
	Detail string `json:"detail,omitempty"`
}

const maxDetail = 500

// waitingIn works out what a session that is held is waiting for.
func waitingIn(s *session.Session) *Waiting {
	w := &Waiting{For: "model", Since: s.Header().Timestamp}
	var answered, dropped []string // ids of calls, and of failed replies
	isLatest := true
	for e := range Backward(s, s.Leaf()) {
		m := e.AsMessage()
		isStep := m != nil || slices.Contains([]string{TypeResume, TypeOutcome, TypeCheck}, e.CustomType)
		if isStep && isLatest {
			w.Since = e.Timestamp
			isLatest = false
		}
		switch {
		case e.Type == session.TypeContextEdit && e.Content == nil:
			dropped = append(dropped, e.TargetID)
		case e.Message != nil && e.Message.Failed() && slices.Contains(dropped, e.ID): // the wait began with the first of the failures
			w = &Waiting{For: "retry", Since: e.Timestamp, Detail: cmp.Or(w.Detail, format.Clip(e.Message.ErrorMessage, maxDetail))}
		case !isStep:
		case w.For == "retry", e.CustomType == TypeResume:
			return w
		case m != nil && m.Role == loop.RoleToolResult:
			answered = append(answered, m.ToolCallID)
		default:
			if m == nil || m.Failed() || !w.findCall(m, answered) {
				w.findEnd(LastRun(s, s.Leaf()))
			}
			return w
		}
	}
	w.For = "prompt" // there has been no run
	return w
}

// findCall reports whether a call of the message has no result yet, and describes the first.
func (w *Waiting) findCall(m *loop.Message, answered []string) bool {
	for _, call := range m.ToolCalls() {
		if !slices.Contains(answered, call.ID) {
			_, argument := format.MainArgument(call.Arguments)
			*w = Waiting{For: "tool", Since: w.Since, Tool: call.Name, Detail: format.Clip(rawjson.String(argument), maxDetail)}
			return true
		}
	}
	return false
}

// findEnd changes w if the model has finished.
func (w *Waiting) findEnd(end RunEnd) {
	switch {
	case end.State != Interrupted:
		w.For = "prompt"
	case end.Claimed: // so only a check keeps it from being done
		w.For = "check"
		w.Detail = format.Clip(end.Check.Command, maxDetail)
	}
}
