package job

import (
	"cmp"
	"encoding/json"
	"slices"

	"tau/internal/agent"
	"tau/internal/protocol"
	"tau/internal/schema"
	"tau/internal/sessions"
	"tau/jsonl/session"
	"tau/loop"
)

// A Prompt is one message that a job sends.
type Prompt struct {
	Message *loop.Message

	// Origin is the [Input.Fingerprint] of the prompt, and is saved with it.
	Origin string
	// Expanded is the text after templates. It identifies a prompt that was saved with no origin.
	Expanded string
}

// An Answer is the last reply of a finished run.
type Answer struct {
	Reply  *loop.Message
	Result json.RawMessage // if there is a schema
}

// Remaining is what remains of a job.
type Remaining struct {
	// GoOn says that the session's last run is the job's, and is unfinished.
	GoOn bool
	// Unsent are the prompts to send, after that run if there is one.
	Unsent []Prompt
	// Answer is the job's last answer, if nothing remains.
	Answer *Answer
}

// PlanOnce implements --once. It returns the part of a job that the session has not
// done yet, so that running the job again repeats nothing. The last answer must fit
// answerSchema unless that is nil, and must have passed the command until unless that is "".
// pending says that messages wait in the session's inbox.
func PlanOnce(s *session.Session, prompts []Prompt, answerSchema *schema.Schema, until string, pending bool) Remaining {
	runs := runsOf(s, prompts)
	var answer *Answer
	for i := range prompts {
		wanted := answerSchema
		command := until
		if i < len(prompts)-1 {
			wanted = nil
			command = ""
		}
		done := slices.IndexFunc(runs, func(r run) bool {
			return slices.Contains(r.prompts, i) && r.isDone(s, wanted, command)
		})
		if done >= 0 {
			answer = runs[done].answer(s, wanted)
			runs = runs[done+1:]
			continue
		}
		if len(runs) == 0 || !slices.Contains(runs[len(runs)-1].prompts, i) {
			return Remaining{Unsent: prompts[i:]}
		}
		last := runs[len(runs)-1]
		end := sessions.LastRun(s, last.last)
		if pending || end.AwaitsModel && !end.Claimed || end.NeedsCheck(command) && last.answer(s, wanted) != nil {
			return Remaining{GoOn: true, Unsent: prompts[i+1:]}
		}
		return Remaining{Unsent: append([]Prompt{reminderOf(prompts[i])}, prompts[i+1:]...)}
	}
	if pending && len(runs) == 0 { // after a later prompt, they would be meant for that one
		return Remaining{GoOn: true}
	}
	return Remaining{Answer: answer}
}

// reminderOf asks again for the answer to a prompt whose reply was cut off or was not valid.
func reminderOf(prompt Prompt) Prompt {
	const text = "Your last reply is not the whole answer that was asked for. Give that answer now, as briefly as it allows."
	return Prompt{Message: loop.UserMessage(text), Origin: prompt.Origin}
}

// A run is a prompt and all that follows it up to the next. A message that was
// sent to the inbox is part of the run that took it.
type run struct {
	prompts []int  // the indexes of the job's prompts that match its prompt
	last    string // its last entry
}

// runsOf returns the runs of the active branch.
func runsOf(s *session.Session, prompts []Prompt) []run {
	var runs []run
	for entry := range s.Branch(s.Leaf()) {
		if sessions.StartsRun(entry) {
			runs = append(runs, run{prompts: matching(entry, prompts)})
		}
		if len(runs) > 0 {
			runs[len(runs)-1].last = entry.ID
		}
	}
	return runs
}

func matching(entry *session.Entry, prompts []Prompt) []int {
	var indexes []int
	for i, prompt := range prompts {
		same := entry.Origin == prompt.Origin
		if entry.Origin == "" {
			same = entry.Message.Text() == prompt.Expanded &&
				slices.EqualFunc(protocol.Images(entry.Message.Content), protocol.Images(prompt.Message.Content), isSameImage)
		}
		if same {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func isSameImage(a, b protocol.Image) bool { return a.Data == b.Data }

// isDone reports whether the run is done, with an answer that fits wanted and has passed command.
func (r run) isDone(s *session.Session, wanted *schema.Schema, command string) bool {
	end := sessions.LastRun(s, r.last)
	return end.State == sessions.Done && !end.NeedsCheck(command) && r.answer(s, wanted) != nil
}

// answer returns nil unless the model has finished, with an answer that fits wanted if that is not nil.
func (r run) answer(s *session.Session, wanted *schema.Schema) *Answer {
	end := sessions.LastRun(s, r.last)
	if !end.Claimed {
		return nil
	}
	answer := &Answer{Reply: sessions.WholeReply(s, r.last), Result: end.Answer}
	if wanted == nil {
		return answer
	}
	answer.Result, _ = agent.ParseAnswer(cmp.Or(string(end.Answer), answer.Reply.Text()), wanted)
	if answer.Result == nil {
		return nil
	}
	return answer
}
