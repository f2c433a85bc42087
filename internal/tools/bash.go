package tools

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"tau/loop"
)

const bashDescription = "Run a bash command in the working directory and get its stdout and stderr together. " +
	"Its stdin is empty and it has no terminal. Of long output you get the last 2000 lines or 50 KiB, " +
	"and the path of a file with all of it."

const bashSchema = `{"type":"object","properties":{` +
	`"command":{"type":"string","description":"The command line"},` +
	`"timeout":{"type":"number","description":"Seconds until the command is killed; by default it never is"}` +
	`},"required":["command"]}`

const (
	maxTimeoutSeconds = math.MaxInt32 / 1000.0

	// Every update repeats the output so far, so a bigger one is followed by a
	// longer pause: about 2 s at the size limit.
	updatePause        = 100 * time.Millisecond
	updatePausePerByte = 40 * time.Microsecond
)

func (c Config) bash(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
	args := parseArguments(call.Arguments)
	command := args.text("command")
	seconds, timed := args.number("timeout")
	if timed && (seconds <= 0 || seconds > maxTimeoutSeconds) {
		args.refuse("timeout", fmt.Sprintf("must be over 0 and at most %d seconds; leave it out for no limit", math.MaxInt32/1000))
	}
	if args.err != nil {
		return loop.ToolResult{}, args.err
	}
	running := ctx
	if timed {
		var cancel context.CancelFunc
		running, cancel = context.WithTimeout(ctx, time.Duration(seconds*float64(time.Second)))
		defer cancel()
	}

	call.Progress(loop.ToolResult{Content: []loop.Block{}})
	live := &liveOutput{report: call.Progress}
	exitCode, err := c.runShell(running, command, live.write)
	r := live.finish()
	text := &r.Content[0].Text
	switch {
	case err != nil:
		return loop.ToolResult{}, err
	case exitCode == nil && ctx.Err() != nil:
		*text = addParagraph(*text, "The command was aborted.")
	case exitCode == nil:
		*text = addParagraph(*text, fmt.Sprintf("The command timed out after %g s.", seconds))
	case *exitCode != 0:
		*text = addParagraph(*text, fmt.Sprintf("The command failed with exit code %d.", *exitCode))
	case *text == "":
		*text = "(no output)"
	}
	r.IsError = exitCode == nil || *exitCode != 0
	return r, nil
}

// A liveOutput collects output and reports it now and then.
type liveOutput struct {
	report func(loop.ToolResult)

	mu       sync.Mutex
	stream   textStream
	out      output
	reported int         // how many bytes the last report covered
	pause    *time.Timer // nil when the next output may be reported at once
}

func (l *liveOutput) write(chunk string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out.write(l.stream.next(chunk))
	if l.pause == nil {
		l.reportNews()
	}
}

func (l *liveOutput) reportNews() {
	if l.reported == l.out.bytes {
		return
	}
	l.reported = l.out.bytes
	update := l.out.soFar()
	l.report(update)
	l.pause = time.AfterFunc(updatePause+updatePausePerByte*time.Duration(len(update.Content[0].Text)), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pause = nil
		l.reportNews()
	})
}

// finish ends the reports and returns the result, which has one text block.
func (l *liveOutput) finish() loop.ToolResult {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pause != nil {
		l.pause.Stop()
	}
	l.out.write(l.stream.flush())
	l.out.full.close()
	l.reported = l.out.bytes
	return l.out.final()
}
