package tools

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"tau/loop"
)

var bashTool = builtin{
	name: "bash",
	description: "Run a bash command in the working directory and get its stdout and stderr. " +
		"It has no stdin or terminal. Of long output you get the last 2000 lines or 50 KiB, and a file with all of it. " +
		"A job started with & runs on, and you get its pid and log file.",
	schema: `{"type":"object","properties":{` +
		`"command":{"type":"string","description":"The command line"},` +
		`"timeout":{"type":"number","description":"Seconds until it is killed; by default never"}` +
		`},"required":["command"]}`,
	usage: "The arguments of bash are command and, if needed, timeout (in seconds). " +
		"In the command, use cd for another folder and & for a background job.",
	run: Config.bash,
}

const (
	maxTimeoutSeconds = math.MaxInt32 / 1000.0

	// Every update repeats the output so far, so a bigger one is followed by a
	// longer pause, which is about 2 s for an update of the maximum size.
	updatePause        = 100 * time.Millisecond
	updatePausePerByte = 40 * time.Microsecond
)

func (c Config) bash(ctx context.Context, args *call) (loop.ToolResult, error) {
	command := args.text("command")
	seconds, timed := args.number("timeout")
	if timed && (seconds <= 0 || seconds > maxTimeoutSeconds) {
		most := math.MaxInt32 / 1000
		args.reject("timeout", fmt.Sprintf("must be over 0 and at most %d seconds; leave it out for no limit", most))
	}
	if err := args.err(); err != nil {
		return loop.ToolResult{}, err
	}
	if args.preview != nil {
		args.preview.Command = command
		return loop.ToolResult{}, nil
	}
	running := ctx
	var timeUp <-chan time.Time
	if timed {
		var cancel context.CancelFunc
		running, cancel = context.WithTimeout(ctx, time.Duration(seconds*float64(time.Second)))
		defer cancel()
	} else if c.CommandWait > 0 {
		timeUp = time.After(c.CommandWait)
	}

	args.progress(loop.ToolResult{Content: []loop.Block{}})
	live := &liveOutput{report: args.progress, out: output{full: c.newFullOutput()}}
	ended, err := c.runShell(running, command, timeUp, live.write)
	live.close()
	if err != nil {
		return loop.ToolResult{}, err
	}
	text, d := live.out.final()
	d.JobLogPath = ended.logPath
	if note := ended.note(); note != "" {
		c.Jobs.add(ended)
		if ended.slow {
			d.RunningPID = ended.shell.Pid()
			status := fmt.Sprintf("The command is still running after %g s.", c.CommandWait.Seconds())
			return result(text, d, status, note+"\n"+SlowCommand{d.RunningPID, d.JobLogPath}.Advice()+"\n"), nil
		}
		text = addNotes(text, note)
	}

	var status string
	switch {
	case ended.exitCode == nil && ctx.Err() != nil:
		status = "The command was aborted."
	case ended.exitCode == nil:
		status = fmt.Sprintf("The command timed out after %g s.", seconds)
	case *ended.exitCode != 0:
		status = fmt.Sprintf("The command failed with exit code %d.", *ended.exitCode)
	}
	r := result(cmp.Or(addParagraph(text, status), "(no output)"), d)
	r.IsError = status != ""
	return r, nil
}

// BashLimit returns the time after which a call of bash with these arguments returns, or 0 if there is none.
func (c Config) BashLimit(arguments []byte) time.Duration {
	if seconds, timed := newCall(&bashTool, arguments).number("timeout"); timed && seconds > 0 && seconds <= maxTimeoutSeconds {
		return time.Duration(seconds * float64(time.Second))
	}
	return c.CommandWait
}

// A liveOutput collects a command's output, and reports it as progress at a limited rate.
type liveOutput struct {
	report func(loop.ToolResult)

	mu           sync.Mutex
	out          output
	hasNewOutput bool        // output has come since the last report
	reported     string      // the text of that report
	pause        *time.Timer // nil when the next output may be reported at once
}

func (l *liveOutput) write(chunk string) {
	if chunk == "" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out.write(chunk)
	l.hasNewOutput = true
	if l.pause == nil {
		l.reportLocked()
	}
}

func (l *liveOutput) reportLocked() {
	if !l.hasNewOutput {
		return
	}
	l.hasNewOutput = false
	update := l.out.partialResult()
	text := update.Content[0].Text
	if text == l.reported && update.Details == nil {
		return // nothing visible changed: the chunk may be half a character
	}
	l.reported = text
	l.report(update)
	l.pause = time.AfterFunc(updatePause+updatePausePerByte*time.Duration(len(text)), l.endPause)
}

func (l *liveOutput) endPause() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pause = nil
	l.reportLocked()
}

// close ends the reports and the output.
func (l *liveOutput) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pause != nil {
		l.pause.Stop()
	}
	l.hasNewOutput = false
	l.out.close()
}
