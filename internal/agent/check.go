package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tau/internal/protocol"
	"tau/internal/sessions"
	"tau/internal/text/format"
	"tau/internal/tools"
	"tau/jsonl/session"
	"tau/loop"
)

// maxCheckRounds is how many answers of one run may fail their checks before the run fails.
const maxCheckRounds = 10

// A Check looks at an answer that would end a run. It returns nil if the answer passes, and
// otherwise the message that sends the model back to work. An error means that the check
// could not be made, and fails the run.
type Check func(ctx context.Context, answer protocol.SettleParams) (*loop.Message, error)

// Until is the user's command that must succeed before a run is done.
type Until struct {
	Command string // "" for none
	Timeout time.Duration
}

func (r *run) recordCheckLocked(round int, passed bool) {
	r.stopIfUnsavedLocked(r.recordLocked(sessions.TypeCheck, sessions.Check{Command: r.config.Until.Command, Round: round, Passed: passed}))
}

// pendingCheckLocked returns the latest check since the last prompt if it has not passed, and otherwise the zero check.
func (a *Agent) pendingCheckLocked() sessions.Check {
	for e := range sessions.Backward(a.session, a.session.Leaf()) {
		check := sessions.DecodeCheck(e)
		if check != nil && !check.Passed {
			return *check
		}
		if check != nil || sessions.StartsRun(e) {
			break
		}
	}
	return sessions.Check{}
}

// checkUnlocking puts the model's answer to the checks, which end the run or send the model back to work.
func (r *run) checkUnlocking() {
	r.startPassLocked()
	answer := protocol.SettleParams{Result: r.verdict.result, Round: r.failedRounds + 1}
	if reply := sessions.WholeReply(r.session, r.session.Leaf()); reply != nil {
		answer.Text = reply.Text()
	}
	hooks := r.hooks.BeforeSettle()

	r.mu.Unlock()
	found := r.checkSlowCommands()
	if found.isZero() && r.config.Until.Command != "" {
		found = r.runUntil()
	}
	if found.isZero() && hooks != nil {
		objection, err := hooks(r.ctx, answer)
		found = verdict{message: objection, failure: couldNotCheck(err)}
	}
	r.mu.Lock()

	if r.ctx.Err() != nil {
		return
	}
	r.next = finished
	r.failedRounds = 0
	switch {
	case found.isZero():
		r.recordCheckLocked(answer.Round, true)
		return
	case found.failure != nil: // another turn would not help
	case answer.Round == maxCheckRounds:
		found.failure = outOfRounds(r.Mask(found.message.Text()), answer)
	default:
		r.next = modelsTurn
		r.failedRounds = answer.Round
	}
	r.verdict = found
}

// couldNotCheck returns nil if err is nil.
func couldNotCheck(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the answer could not be checked: %w", err)
}

// outOfRounds returns the error of a run whose last round has failed. It has the first line of the
// check's objection, and the start of the answer, where the model may have said what stops it.
func outOfRounds(objection string, answer protocol.SettleParams) error {
	const limit = 300
	reason, _, _ := strings.Cut(strings.TrimSpace(objection), "\n")
	text := fmt.Sprintf("the work did not pass in %d rounds. %s", maxCheckRounds, format.Clip(reason, limit))
	if words := cmp.Or(strings.TrimSpace(answer.Text), string(answer.Result)); words != "" {
		text += " The model's last words: " + format.Clip(words, limit)
	}
	return errors.New(format.OneLine(text))
}

// These mark a remark that ends with the output of --until, and the start of that output.
const (
	untilDetails  = `{"until":true}`
	outputHeading = "\n\nIts output:\n"
)

// runUntil runs the command of --until where the tools run. An output that the model can still
// see is not sent again, since every later request would pay for it.
func (r *run) runUntil() verdict {
	until := r.config.Until
	ctx, cancel := context.WithTimeout(r.ctx, until.Timeout)
	defer cancel()
	result, err := r.Workspace().RunShell(ctx, until.Command, func(string) {})
	var ending string
	switch {
	case err != nil && ctx.Err() == nil:
		return verdict{failure: couldNotCheck(fmt.Errorf("--until: %w", err))}
	case result.ExitCode == nil:
		ending = fmt.Sprintf("was stopped after %v, the time that --until-timeout allows", until.Timeout)
	case *result.ExitCode != 0:
		ending = fmt.Sprintf("exited with status %d", *result.ExitCode)
	default:
		return verdict{}
	}
	command := format.Clip(format.OneLine(r.Mask(until.Command)), 200) // the system prompt has all of it
	text := fmt.Sprintf("The check `%s` %s.\nThe task is not done until it passes. Fix the cause, without weakening "+
		"the check, and then give your whole answer again. If you cannot make it pass, start your answer with the reason.", command, ending)
	output := r.Mask(cmp.Or(result.Output, "(no output)"))
	if result.FullOutputPath != "" {
		text += "\n\nYou get only the end of its output. All of it is in " + result.FullOutputPath
	}
	if output == lastOutputOfUntil(sinceLastPrompt(r.Messages())) {
		return verdict{message: remark(text + "\n\nIts output is the same as the last time.")}
	}
	return verdict{message: remarkWith([]byte(untilDetails), text+outputHeading+output)}
}

// lastOutputOfUntil returns the latest output of --until that a run's messages show, or "".
func lastOutputOfUntil(messages []*loop.Message) string {
	for _, m := range slices.Backward(messages) {
		if m.CustomType == sessions.TypeRemark && string(m.Details) == untilDetails {
			_, output, _ := strings.Cut(m.Text(), outputHeading)
			return output
		}
	}
	return ""
}

// slowCommands follows the commands of a run that were still running when their calls returned,
// so that the run does not end as done while part of its work is unfinished.
type slowCommands struct {
	inThisTurn bool                // one was left running in this turn, so the reply's later calls must not run
	running    []tools.SlowCommand // as far as the run knows
	told       []tools.SlowCommand // the model has been told to wait for these or stop them
	inherited  []tools.SlowCommand // of the run that this one resumes, whose tau may have cut them off
}

var errAfterSlowCommand = errors.New("not run: an earlier command of this reply is still running, and this call may depend on it; " +
	"send the call again when it is time")

// cutOffDetails are the details of the remark about inherited commands.
const cutOffDetails = `{"commandsCutOff":true}`

// note remembers the command that a call has left running, if any.
func (s *slowCommands) note(tool ToolInfo, result loop.ToolResult) {
	if !tool.Builtin || tool.ReadOnly {
		return
	}
	if command, found := tools.SlowCommandIn(result.Details); found {
		s.running = append(s.running, command)
		s.inThisTurn = true
	}
}

// catchUp finds the slow commands of a run that is being resumed. It reads the session, because
// a compaction may have taken their results out of the context.
func (s *slowCommands) catchUp(saved *session.Session) {
	for e := range sessions.Backward(saved, saved.Leaf()) {
		if sessions.StartsRun(e) {
			return
		}
		m := e.AsMessage()
		if m == nil {
			continue
		}
		if m.CustomType == sessions.TypeRemark && string(m.Details) == cutOffDetails {
			return
		}
		if command, found := tools.SlowCommandIn(m.Details); found {
			s.inherited = append(s.inherited, command)
		}
	}
}

// checkSlowCommands checks that no slow command is unfinished. The model is told of each
// once. After that, a command that still runs fails an unattended run, since tau's exit will kill it.
func (r *run) checkSlowCommands() verdict {
	s := &r.slow
	if len(s.running)+len(s.inherited) == 0 {
		return verdict{}
	}
	running, err := r.Workspace().Site.StillRunning(r.ctx, slices.Concat(s.running, s.inherited))
	if err != nil {
		return verdict{failure: couldNotCheck(err)}
	}
	s.running = running
	var ended, lines []string
	for _, command := range s.inherited {
		if !slices.Contains(running, command) {
			ended = append(ended, fmt.Sprintf("process %d, with the log %s", command.PID, command.LogPath))
		}
	}
	s.inherited = nil
	if len(ended) > 0 {
		text := "This run was stopped and resumed, which kills any command that is still running. That may have " +
			"happened to " + strings.Join(ended, ", and ") + ". Unless you have seen it finish, run it again. Then give your whole answer again."
		return verdict{message: remarkWith([]byte(cutOffDetails), text)}
	}

	for _, command := range running {
		if !slices.Contains(s.told, command) {
			s.told = append(s.told, command)
			lines = append(lines, fmt.Sprintf("Your command with process id %d is still running.\n%s", command.PID, command.Advice()))
		}
	}
	switch {
	case len(lines) > 0:
		return verdict{message: remark(strings.Join(lines, "\n") + "\nWait for it or stop it, and then give your whole answer again.")}
	case len(running) > 0 && r.config.Unattended:
		return verdict{failure: fmt.Errorf("the model finished while its command was still running (process %d, with the log %s), "+
			"so the command is cut off; to wait longer for commands, raise commandWaitSeconds", running[0].PID, running[0].LogPath)}
	}
	return verdict{}
}
