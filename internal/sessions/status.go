package sessions

import (
	"cmp"
	"encoding/json"
	"slices"

	"tau/internal/sys/fsutil"
	"tau/internal/text/rawjson"
	"tau/jsonl/session"
	"tau/loop"
)

// A State is the state of a run. A run that ends does so in one of the first four.
type State string

const (
	Done        State = "done"
	Failed      State = "failed"
	Aborted     State = "aborted"
	Limit       State = "limit"       // a budget stopped it
	Running     State = "running"     // a tau holds the session
	Interrupted State = "interrupted" // it never recorded an end, as after SIGKILL
)

// An Outcome is how a run ended.
type Outcome struct {
	Outcome      State           `json:"outcome"`
	Limit        string          `json:"limit,omitempty"`
	ErrorMessage string          `json:"errorMessage,omitempty"`
	Result       json.RawMessage `json:"result,omitempty"` // a typed answer that came as text
}

// AnswerTool is the tool that takes a typed answer. A successful result of it
// has the answer in its details, as "result", and ends the run.
const AnswerTool = "answer"

// TotalCostLimit is the one limit that also stops the next run.
const TotalCostLimit = "max-total-cost"

// CutOff is the error of a reply that met the model's output limit.
const CutOff = "the answer was cut off at the model's output limit"

// A Status is a [State] and what explains it.
type Status struct {
	State        State           `json:"status"`
	Limit        string          `json:"limit,omitempty"` // the budget's flag, such as max-turns
	ErrorMessage string          `json:"errorMessage,omitempty"`
	Result       json.RawMessage `json:"result,omitempty"` // the typed answer of a run that is done
}

// String gives the state with its limit or error, as "limit: max-turns".
func (s Status) String() string {
	switch {
	case s.Limit != "":
		return string(s.State) + ": " + s.Limit
	case s.ErrorMessage != "" && s.State != Aborted:
		return string(s.State) + ": " + s.ErrorMessage
	}
	return string(s.State)
}

// StatusOf returns the status of the active branch. It looks at the entries alone, so it is never [Running].
func StatusOf(s *session.Session) Status { return StatusAt(s, s.Leaf()) }

// StatusAt is like [StatusOf] for the branch that ends at the entry leaf.
func StatusAt(s *session.Session, leaf string) Status {
	end := lastRun(s, leaf)
	switch {
	case end.recorded != nil && end.recorded.Outcome != Done:
		return Status{State: end.recorded.Outcome, Limit: end.recorded.Limit, ErrorMessage: end.recorded.ErrorMessage}
	case end.recorded != nil && end.recorded.Result != nil:
		return Status{State: Done, Result: end.recorded.Result}
	case end.recorded != nil:
		return Status{State: Done, Result: end.derived.Result}
	case end.derived.State == Done && end.check.isPending():
		return Status{State: Interrupted}
	}
	return end.derived
}

// A Check is the state of the checks on an answer: --until, and the before_settle hooks.
type Check struct {
	Command string `json:"command,omitempty"` // of --until
	Round   int    `json:"round"`             // from 1 in each run; 0 before the first answer
	Passed  bool   `json:"passed"`
}

func (c *Check) isPending() bool { return c != nil && !c.Passed }

// A Claim is the model's word that it is done, which may not have been checked yet.
type Claim struct {
	Result json.RawMessage // the typed answer, if any
	Check  *Check          // nil if the run had no checks
}

// ClaimAt returns the claim that the branch at leaf ends in, or nil if the model has not finished.
func ClaimAt(s *session.Session, leaf string) *Claim {
	end := lastRun(s, leaf)
	if end.derived.State != Done {
		return nil
	}
	return &Claim{Result: end.derived.Result, Check: end.check}
}

// NeedsCheck reports whether the claim's checks were cut short, or command is not "" and has not passed.
func (c *Claim) NeedsCheck(command string) bool {
	return c.Check.isPending() || command != "" && (c.Check == nil || c.Check.Command != command)
}

// Unfinished is what tau has to say to a reply that is cut off, empty or otherwise no answer.
type Unfinished struct {
	Remark  string          `json:"remark,omitempty"` // "" if the run fails without one
	Details json.RawMessage `json:"details,omitempty"`
}

// UnsentRemarkAt returns the remark on the last reply of the branch at leaf, if a kill kept it
// from being sent. Otherwise its Remark is "".
func UnsentRemarkAt(s *session.Session, leaf string) Unfinished { return lastRun(s, leaf).unsent }

// A runEnd is what the end of a branch says about its last run.
type runEnd struct {
	derived  Status     // from the messages alone
	recorded *Outcome   // saved after the last message and the last check, or nil
	check    *Check     // the latest on the last reply, or nil
	unsent   Unfinished // on the last reply, if no remark follows it
}

// lastRun walks up a branch to its last prompt or reply.
func lastRun(s *session.Session, leaf string) runEnd {
	end := runEnd{derived: Status{State: Interrupted}}
	var dropped []string        // failed replies that were removed from the context for a retry
	var results []*loop.Message // that follow the last reply
	hasCustomMessage := false   // after the last reply
	for e := s.Entry(leaf); e != nil; e = s.Entry(e.ParentID) {
		switch {
		case e.Type == session.TypeCustom && e.CustomType == TypeOutcome:
			if end.recorded == nil && end.check == nil && results == nil {
				end.recorded = decodeOutcome(e.Data)
			}
		case e.Type == session.TypeCustom && e.CustomType == TypeCheck:
			end.check = cmp.Or(end.check, DecodeCheck(e))
		case e.Type == session.TypeContextEdit && e.Content == nil:
			dropped = append(dropped, e.TargetID)
		case e.CustomType == TypeRemark, e.Message != nil && e.Message.CustomType == TypeRemark:
			return end
		case e.Type == session.TypeCustomMessage:
			hasCustomMessage = true
		case e.Message == nil:
		case e.Message.Role == loop.RoleToolResult:
			results = append(results, e.Message)
		case e.Message.Role == loop.RoleUser:
			return end
		case e.Message.Role == loop.RoleAssistant:
			before := s.Entry(e.ParentID)
			if before != nil && before.Type == session.TypeCustom && before.CustomType == TypeUnfinished {
				_ = json.Unmarshal(before.Data, &end.unsent) // if it is damaged, the reply is still no answer
				return end
			}
			end.check = cmp.Or(end.check, DecodeCheck(before))
			sentBack := hasCustomMessage && end.check.isPending() // by a before_settle hook
			if !sentBack && !slices.Contains(dropped, e.ID) {
				slices.Reverse(results)
				end.derived = statusAfterTurn(e.Message, results)
			}
			return end
		}
	}
	return end // no run has begun, so none is done
}

// DecodeCheck returns nil unless e is a [TypeCheck] entry. A damaged one has not passed.
func DecodeCheck(e *session.Entry) *Check {
	if e == nil || e.Type != session.TypeCustom || e.CustomType != TypeCheck {
		return nil
	}
	var check Check
	if json.Unmarshal(e.Data, &check) != nil {
		return &Check{}
	}
	return &check
}

// decodeOutcome returns nil for data that names no outcome.
func decodeOutcome(data []byte) *Outcome {
	var o Outcome
	err := json.Unmarshal(data, &o)
	if err != nil || !slices.Contains([]State{Done, Failed, Aborted, Limit}, o.Outcome) {
		return nil
	}
	return &o
}

// TypedAnswer returns the last answer that the answer tool accepted in a turn, or nil.
// It also returns the result of a call of another tool that failed or left its command running,
// or nil. An answer does not count then, because the model wrote it without knowing that.
func TypedAnswer(results []*loop.Message) (answer json.RawMessage, failed *loop.Message) {
	for _, result := range results {
		switch {
		case result.ToolName == AnswerTool && !result.IsError:
			answer = rawjson.Get(result.Details, "result")
		case result.ToolName != AnswerTool && result.IsError, RunningPID(result.Details) > 0:
			failed = cmp.Or(failed, result)
		}
	}
	return answer, failed
}

// RunningPID returns the process that a bash result with these details has left running, or 0.
func RunningPID(details []byte) int { return rawjson.Int(rawjson.Get(details, "runningPid")) }

// statusAfterTurn returns the status of a run that ends in this reply and these results of its calls.
func statusAfterTurn(reply *loop.Message, results []*loop.Message) Status {
	answer, failed := TypedAnswer(results)
	switch {
	case answer != nil && failed == nil && len(results) >= len(reply.ToolCalls()):
		return Status{State: Done, Result: answer}
	case reply.StopReason == loop.StopAborted:
		return Status{State: Aborted}
	case reply.StopReason == loop.StopError:
		return Status{State: Failed, ErrorMessage: reply.ErrorMessage}
	case results != nil || AwaitsReply(reply):
		return Status{State: Interrupted}
	case reply.StopReason == loop.StopLength:
		return Status{State: Failed, ErrorMessage: CutOff}
	}
	return Status{State: Done}
}

// AwaitsReply reports whether a history that ends in m needs the model's next reply.
func AwaitsReply(m *loop.Message) bool {
	return m.Role != loop.RoleAssistant || len(m.ToolCalls()) > 0
}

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
	info := s.Info() // first, because it reads forwards, and leaves a short file in memory for StatusOf
	return Row{Info: info, Status: StatusOf(s)}
}
