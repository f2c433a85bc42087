package agent

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"tau/internal/tools"
	"tau/loop"
)

// Bash starts a shell command for the user, beside whatever else is going on,
// and adds its outcome to the session. It calls done under the lock.
func (a *Agent) Bash(id json.RawMessage, command string, excludeFromContext bool, done func(tools.ShellResult, error)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return errClosed
	}
	shell, config := newWork(), a.workspace.Shell
	a.shells = append(a.shells, shell)
	go func() {
		result, err := tools.RunShell(shell.ctx, config, command, func(chunk string) {
			a.host.WaitForRoom(shell.ctx)
			a.emit(&bashUpdate{id, chunk})
		})
		a.mu.Lock()
		defer a.mu.Unlock()
		if err == nil {
			err = a.addAside(&loop.Message{
				Role: loop.RoleBashExecution, Command: command, Output: result.Output, ExitCode: result.ExitCode,
				Cancelled: result.Cancelled, Truncated: result.Truncated,
				FullOutputPath: result.FullOutputPath, FullOutputError: result.FullOutputError,
				ExcludeFromContext: excludeFromContext, Timestamp: time.Now().UnixMilli(),
			})
		}
		done(result, err)
		a.shells = slices.DeleteFunc(a.shells, func(w *work) bool { return w == shell })
		shell.end()
	}()
	return nil
}

// AbortBash stops the user's shell commands. It calls cancelled under the lock,
// before any of them is done, and returns once they all are.
func (a *Agent) AbortBash(cancelled func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	shells := slices.Clone(a.shells)
	for _, shell := range shells {
		shell.cancel(nil)
	}
	cancelled()
	for _, shell := range shells {
		a.waitFor(context.Background(), shell)
	}
}
