package sessions

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"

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

// An Outcome is a [Status] as a tau.outcome entry spells it.
type Outcome struct {
	State        State           `json:"outcome"`
	Limit        string          `json:"limit,omitempty"`
	ErrorMessage string          `json:"errorMessage,omitempty"`
	Result       json.RawMessage `json:"result,omitempty"` // only in files from before [TypeAnswer]
}

// A Check is the state of the checks on an answer: --until, and the before_settle hooks.
type Check struct {
	Command string `json:"command,omitempty"` // of --until
	Round   int    `json:"round"`             // from 1 in each run; 0 before the first answer
	Passed  bool   `json:"passed"`
}

// Unfinished is what tau has to say to a reply that is cut off, empty or otherwise no answer.
type Unfinished struct {
	Remark  string          `json:"remark,omitempty"` // "" if the run fails without one
	Details json.RawMessage `json:"details,omitempty"`
}

// A RunEnd is what the end of a branch says about its last run.
type RunEnd struct {
	// Status goes by the entries alone, so it is never [Running].
	Status

	Claimed     bool            // the model has said that it is done, which a check or a limit may overrule
	Answer      json.RawMessage // the typed answer that it has handed in, if any
	Check       *Check          // the latest on the last reply, or nil
	AwaitsModel bool            // the model has something to answer
	Unsent      Unfinished      // the remark on the last reply, if a kill kept it from being sent
}

func (end RunEnd) isCheckPending() bool { return end.Check != nil && !end.Check.Passed }

// NeedsCheck reports whether the model has finished, but the checks were cut short, or command
// is not "" and has not passed.
func (end RunEnd) NeedsCheck(command string) bool {
	return end.Claimed && (end.isCheckPending() || command != "" && (end.Check == nil || end.Check.Command != command))
}

// LastRun walks up the branch that ends at leaf, as far as its last prompt, remark or reply.
func LastRun(s *session.Session, leaf string) RunEnd {
	end := RunEnd{Status: Status{State: Interrupted}}
	var recorded *Outcome       // saved after the last message and the last check
	var dropped []string        // failed replies that were removed from the context for a retry
	var results []*loop.Message // that follow the last reply
	hasCustomMessage := false   // after the last reply
walk:
	for e := range Backward(s, leaf) {
		switch m := e.AsMessage(); {
		case m == nil && e.Type == session.TypeContextEdit && e.Content == nil:
			dropped = append(dropped, e.TargetID)
		case m == nil:
			end.Check = cmp.Or(end.Check, DecodeCheck(e))
			if recorded == nil && end.Check == nil && results == nil {
				recorded = DecodeOutcome(e)
			}
		case m.Role == loop.RoleUser || m.CustomType == TypeRemark:
			end.AwaitsModel = true
			break walk
		case m.Role == loop.RoleToolResult:
			results = append(results, m)
		case m.Role == loop.RoleAssistant:
			isUnfinished := end.readNotesBefore(s, e)
			sentBack := hasCustomMessage && end.isCheckPending() // by a before_settle hook
			if !isUnfinished && !sentBack && !slices.Contains(dropped, e.ID) {
				slices.Reverse(results)
				end.judgeTurn(m, results)
			}
			needsReply := m.Failed() || len(m.ToolCalls()) > 0 || results != nil || end.Unsent.Remark != ""
			end.AwaitsModel = (end.AwaitsModel || needsReply) && (!end.Claimed || end.Answer == nil)
			break walk
		case m.Role != loop.RoleCompactionSummary && !m.ExcludeFromContext:
			hasCustomMessage = hasCustomMessage || m.Role == loop.RoleCustom
			end.AwaitsModel = true
		}
	}
	switch {
	case recorded != nil:
		end.Status = Status(*recorded)
	case end.Claimed && !end.isCheckPending():
		end.State = Done
	}
	if end.State == Done && end.Result == nil {
		end.Result = end.Answer
	}
	return end
}

// readNotesBefore reads the entries that a run saves just before a reply, and reports whether
// they say that the reply is no answer. A damaged one says so too.
func (end *RunEnd) readNotesBefore(s *session.Session, reply *session.Entry) (isUnfinished bool) {
	before := s.Entry(reply.ParentID)
	if isCustom(before, TypeAnswer) {
		end.Answer = rawjson.Get(before.Data, "result")
		before = s.Entry(before.ParentID)
	}
	if isCustom(before, TypeUnfinished) {
		_ = json.Unmarshal(before.Data, &end.Unsent)
		return true
	}
	end.Check = cmp.Or(end.Check, DecodeCheck(before))
	return false
}

// judgeTurn notes whether a reply and the results of its calls claim that the work is done, or show why it is not.
func (end *RunEnd) judgeTurn(reply *loop.Message, results []*loop.Message) {
	answer, failed := TypedAnswer(results)
	switch {
	case answer != nil && failed == nil && len(results) >= len(reply.ToolCalls()):
		end.Claimed = true
		end.Answer = answer
	case reply.StopReason == loop.StopAborted:
		end.State = Aborted
	case reply.StopReason == loop.StopError:
		end.Status = Status{State: Failed, ErrorMessage: reply.ErrorMessage}
	case results != nil || len(reply.ToolCalls()) > 0:
	case reply.StopReason == loop.StopLength:
		end.Status = Status{State: Failed, ErrorMessage: CutOff}
	default:
		end.Claimed = true
	}
}

func isCustom(e *session.Entry, customType string) bool {
	return e != nil && e.Type == session.TypeCustom && e.CustomType == customType
}

// DecodeCheck returns nil unless e is a [TypeCheck] entry. A damaged one has not passed.
func DecodeCheck(e *session.Entry) *Check {
	if !isCustom(e, TypeCheck) {
		return nil
	}
	var check Check
	if json.Unmarshal(e.Data, &check) != nil {
		return &Check{}
	}
	return &check
}

// DecodeOutcome returns nil unless e is a [TypeOutcome] entry that names an outcome.
func DecodeOutcome(e *session.Entry) *Outcome {
	var o Outcome
	if !isCustom(e, TypeOutcome) || json.Unmarshal(e.Data, &o) != nil || !slices.Contains([]State{Done, Failed, Aborted, Limit}, o.State) {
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

// ContinueDetails are the details of the remark that asks the model to continue a reply
// which met the output limit.
const ContinueDetails = `{"continue":true}`

// AnswerStands is what the model replies, when tau has asked, to say that the reply before is its answer.
const AnswerStands = "MY ANSWER STANDS"

// saysThatAnswerStands allows for the quotes, emphasis or full stop that a model may add.
func saysThatAnswerStands(reply *loop.Message) bool {
	return strings.EqualFold(strings.Trim(reply.Text(), " \r\n.*`\"'"), AnswerStands)
}

// WholeReply returns the last reply of the last run on the branch that ends at leaf, or nil.
// If that reply continues others that met the output limit, the result is a copy that has
// the text of them all. If it is [AnswerStands], the result is the reply before.
func WholeReply(s *session.Session, leaf string) *loop.Message {
	var reply *loop.Message
	isContinued := false // the reply before this point has been continued
	for e := range Backward(s, leaf) {
		m := e.AsMessage()
		switch {
		case m == nil || e.Type == session.TypeCompaction:
		case reply == nil && m.Role == loop.RoleAssistant:
			reply = m
		case reply == nil && m.Role != loop.RoleUser:
		case m.Failed(): // it was asked for again
		case m.CustomType == TypeRemark && string(m.Details) == ContinueDetails:
			isContinued = true
		case m.CustomType == TypeRemark && saysThatAnswerStands(reply):
			reply = nil
		case isContinued && m.Role == loop.RoleAssistant:
			joined := *reply
			joined.Content = []loop.Block{loop.Text(m.Text() + reply.Text())}
			reply = &joined
			isContinued = false
		default:
			return reply
		}
	}
	return reply
}

// Backward yields the entries of the branch that ends at leaf, newest first. It reads no further than its caller does.
func Backward(s *session.Session, leaf string) iter.Seq[*session.Entry] {
	return func(yield func(*session.Entry) bool) {
		e := s.Entry(leaf)
		for e != nil && yield(e) {
			e = s.Entry(e.ParentID)
		}
	}
}
