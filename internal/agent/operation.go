package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"tau/internal/protocol"
	"tau/internal/secret"
	"tau/loop"
)

// work is something in the background that can be stopped and waited for.
type work struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
}

func newWork() *work {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &work{ctx: ctx, cancel: cancel, done: make(chan struct{})}
}

func (w *work) end() {
	w.cancel(nil)
	close(w.done)
}

func abortEach(all []*work) {
	for _, w := range all {
		w.cancel(nil)
	}
}

// An operation is a run, or a summary that a client asked for. There is at most
// one, and only it adds messages while it lasts.
type operation struct {
	*work
	budget      budget
	summarizing bool
	runAfter    bool // a message was queued during a summary, so a run must follow it
}

var errSummarizing = errors.New("a compaction or branch summary is in progress; wait for it, or abort it")

// startOperationLocked starts an operation, with a budget of its own. The agent must be idle.
func (a *Agent) startOperationLocked() *operation {
	a.operation = &operation{work: newWork(), budget: a.newBudgetLocked()}
	return a.operation
}

// stopForSummaryUnlocking aborts the run to make way for a client's compaction or move. It refuses
// to replace a summary that a client waits for, and to stop anything if the model is needed and cannot be asked.
func (a *Agent) stopForSummaryUnlocking(needsModel bool) error {
	if a.operation != nil && a.run == nil {
		return errSummarizing
	}
	if needsModel {
		if err := a.checkModelLocked(); err != nil {
			return err
		}
	}
	return a.stopUnlocking(operationOnly)
}

// endOperationLocked ends the operation, saves the messages that waited for that,
// and syncs the session.
func (a *Agent) endOperationLocked() error {
	a.operation.end()
	a.operation = nil
	a.run = nil
	saveErr := a.saveDeferredLocked()
	return cmp.Or(saveErr, a.session.Sync())
}

func (a *Agent) saveDeferredLocked() (firstErr error) {
	for _, message := range a.deferred {
		err := a.saveAndEmitLocked(message)
		firstErr = cmp.Or(firstErr, err)
	}
	a.deferred = nil
	return firstErr
}

// startSummaryLocked starts an operation that calls summarizeUnlocking in the background. The agent must be idle.
func (a *Agent) startSummaryLocked(summarizeUnlocking func()) {
	op := a.startOperationLocked()
	op.summarizing = true
	go func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		summarizeUnlocking()
		aborted := op.ctx.Err() != nil
		a.noteError(a.endOperationLocked())
		if op.runAfter && !aborted && len(a.queue) > 0 {
			a.startRunLocked(Input{})
		}
	}()
}

// A scope says whether the user's own commands count as work to stop or wait for.
type scope bool

const (
	operationOnly scope = false
	withShells    scope = true
)

// workLocked returns the work in scope that is running now.
func (a *Agent) workLocked(scope scope) []*work {
	var all []*work
	if a.operation != nil {
		all = append(all, a.operation.work)
	}
	if scope == withShells {
		all = append(all, a.shells...)
	}
	return all
}

// stopUnlocking aborts the work in scope and waits until there is none. It returns an error
// if the agent is closed, so that the caller starts no more.
func (a *Agent) stopUnlocking(scope scope) error {
	for busy := a.workLocked(scope); len(busy) > 0; busy = a.workLocked(scope) {
		abortEach(busy)
		a.mu.Unlock()
		<-busy[0].done
		a.mu.Lock()
	}
	if a.closed {
		return errClosed
	}
	return nil
}

// Abort stops the operation and returns once the agent has none. The queues stay
// as they are.
func (a *Agent) Abort() {
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.stopUnlocking(operationOnly) // a closed agent can be stopped too
}

// WaitIdle returns once there is no operation and no shell command, or ctx ends.
func (a *Agent) WaitIdle(ctx context.Context) {
	for {
		a.mu.Lock()
		busy := a.workLocked(withShells)
		a.mu.Unlock()
		if len(busy) == 0 {
			return
		}
		select {
		case <-busy[0].done:
		case <-ctx.Done():
			return
		}
	}
}

// RunShell starts a command of the user's, in parallel with any other work, and adds its
// outcome to the session. Its output events carry id. It calls done under the lock.
func (a *Agent) RunShell(id json.RawMessage, command protocol.Bash, done func(protocol.BashResult, error)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return errClosed
	}
	if err := a.recordSiteLocked(); err != nil {
		return err
	}
	shell := newWork()
	a.shells = append(a.shells, shell)
	go a.runShell(shell, a.workspace, id, command, done)
	return nil
}

func (a *Agent) runShell(shell *work, workspace *Workspace, id json.RawMessage, command protocol.Bash, done func(protocol.BashResult, error)) {
	report := func(delta string) {
		if delta != "" {
			a.sink.WaitForRoom(shell.ctx)
			a.mu.Lock()
			defer a.mu.Unlock()
			a.sink.Emit(protocol.BashExecutionUpdate{ID: id, Delta: delta})
		}
	}
	output := secret.Stream{Set: a.config.Secrets}
	result, err := workspace.RunShell(shell.ctx, command.Command, func(chunk string) { report(output.Next(chunk)) })
	report(output.Flush())
	result.Output = a.Mask(result.Output)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		err = a.saveBetweenRunsLocked(shellMessage(command, result))
	}
	done(result, err)
	a.shells = slices.DeleteFunc(a.shells, func(other *work) bool { return other == shell })
	shell.end()
}

func shellMessage(command protocol.Bash, result protocol.BashResult) *loop.Message {
	return &loop.Message{
		Role:               loop.RoleBashExecution,
		Command:            command.Command,
		ExcludeFromContext: command.ExcludeFromContext,
		Output:             result.Output,
		ExitCode:           result.ExitCode,
		Cancelled:          result.Cancelled,
		Truncated:          result.Truncated,
		FullOutputPath:     result.FullOutputPath,
		FullOutputError:    result.FullOutputError,
		Timestamp:          time.Now().UnixMilli(),
	}
}

// AbortShells stops the user's commands. It calls cancelled under the lock,
// before any of them is done, and returns once they all are.
func (a *Agent) AbortShells(cancelled func()) {
	a.mu.Lock()
	shells := slices.Clone(a.shells)
	abortEach(shells)
	cancelled()
	a.mu.Unlock()
	for _, shell := range shells {
		<-shell.done
	}
}
