package tools

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"tau/internal/secret"
	"tau/internal/sessions"
	"tau/internal/sys/proc"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
)

// A job is one run of a command. It matters beyond its call if the command is slow, or has started
// something in the background.
type job struct {
	shell    *proc.Process
	exitCode *int   // nil if the command was stopped, or is still running
	slow     bool   // the shell itself was still running
	pids     []int  // of what a finished shell left behind; empty if that has left the shell's session
	logPath  string // "" if the job has closed the command's output
	logErr   error

	statusLogged chan struct{} // closed when a slow command has ended and its log says so
	holdsOutput  atomic.Bool   // some process still has the command's output open
}

// Jobs holds the background jobs of one agent's model that may still be running. The user's own
// are not among them. The zero value is empty.
type Jobs struct {
	mu  sync.Mutex
	all []*job
}

// exitMark starts the line that ends a slow command's log.
const exitMark = "tau: exit status"

// startLog copies the rest of pipe to a new log file, and then closes pipe.
// It keeps reading even if the log cannot be written, because a background server would
// otherwise die of SIGPIPE at its next line of output.
func (j *job) startLog(pipe *os.File, secrets *secret.Set) {
	log := &boundedLog{limit: maxJobLogBytes, kept: keptJobLogBytes}
	log.file, j.logErr = createLog()
	if j.logErr == nil {
		j.logPath = log.file.Name()
	}
	j.statusLogged = make(chan struct{})
	j.holdsOutput.Store(true)
	go j.copyToLog(pipe, log, secrets)
}

func (j *job) copyToLog(pipe *os.File, log *boundedLog, secrets *secret.Set) {
	defer j.holdsOutput.Store(false)
	defer pipe.Close()
	defer log.file.Close()
	mask := secret.Stream{Set: secrets}
	write := func(chunk string) { log.write(mask.Next(chunk)) }
	if j.slow {
		copyUntil(pipe, write, func() { <-j.shell.Done() })
		copyRest(pipe, write)
		log.write(mask.Flush())
		if log.inLine {
			log.write("\n")
		}
		log.write(fmt.Sprintln(exitMark, j.shell.ExitCode()))
	}
	close(j.statusLogged)
	pipe.SetReadDeadline(time.Time{})
	copyAll(pipe, write)
	log.write(mask.Flush())
}

// note tells the model how to watch and stop the job. It is "" if there is none.
func (j *job) note() string {
	var note string
	switch {
	case j.slow:
		note = fmt.Sprintf("It goes on as a background job, with process id %d.", j.shell.Pid())
	case len(j.pids) == 1:
		note = fmt.Sprintf("A background job is running, with process id %d.", j.pids[0])
	case len(j.pids) > 1:
		note = fmt.Sprintf("Background jobs are running, with process ids %s.", format.List(j.pids, 20, strconv.Itoa))
	case j.logPath != "" || j.logErr != nil:
		note = "A background job is running."
	}
	if j.logErr != nil {
		note += " Later output is dropped: " + j.logErr.Error()
	} else if j.logPath != "" {
		note += " Later output goes to " + j.logPath
	}
	return note
}

// A SlowCommand is a command of the model's that was still running when its call returned.
// The fields are those of the result's details.
type SlowCommand struct {
	PID     int    `json:"runningPid,omitempty"`
	LogPath string `json:"jobLogPath,omitempty"`
}

// SlowCommandIn returns the slow command that the details of a bash result name, if there is one.
func SlowCommandIn(details []byte) (command SlowCommand, found bool) {
	command.PID = sessions.RunningPID(details)
	command.LogPath = rawjson.StringAt(details, "jobLogPath")
	return command, command.PID > 0
}

// Advice tells the model how to wait for the command, and how to stop it.
func (c SlowCommand) Advice() string {
	wait := fmt.Sprintf("while kill -0 %d 2>/dev/null; do sleep 1; done", c.PID)
	if c.LogPath != "" {
		wait = fmt.Sprintf(`log=%s; while ! grep -q '^%s' "$log" && test -f "$log"; do sleep 1; done; tail -n 50 "$log"`,
			format.ShellWord(c.LogPath), exitMark)
	}
	return fmt.Sprintf("To wait for it, run this with a timeout: %s\nTo stop it, run: kill -TERM -%d", wait, c.PID)
}

// add does nothing if js is nil.
func (js *Jobs) add(j *job) {
	if js == nil {
		return
	}
	js.mu.Lock()
	defer js.mu.Unlock()
	js.all = append(js.all, j)
}

// StillRunning returns those of the commands that are running as these jobs. It gives them a
// moment to end, since the model may have just stopped one.
func (js *Jobs) StillRunning(ctx context.Context, commands []SlowCommand) (running []SlowCommand) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, j := range js.list() {
		command := SlowCommand{j.shell.Pid(), j.logPath}
		if !j.slow || !slices.Contains(commands, command) {
			continue
		}
		select {
		case <-j.shell.Done():
		case <-ctx.Done():
		}
		if !j.shell.HasExited() {
			running = append(running, command)
		}
	}
	return running
}

func (js *Jobs) list() []*job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return slices.Clone(js.all)
}

// Alive reports whether any of the jobs may still be running. It cannot see a daemon that
// has both left its session and closed the command's output.
func (js *Jobs) Alive() bool {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.all = slices.DeleteFunc(js.all, func(j *job) bool {
		return !j.holdsOutput.Load() && len(j.shell.Survivors()) == 0
	})
	return len(js.all) > 0
}

// Kill ends the jobs. It waits briefly for the logs of slow commands to get their exit
// status, so that a resumed run can see that they were cut off.
func (js *Jobs) Kill() {
	jobs := js.list()
	for _, j := range jobs {
		j.shell.Kill()
	}
	timeUp := time.After(time.Second)
	for _, j := range jobs {
		if !j.slow {
			continue
		}
		select {
		case <-j.statusLogged:
		case <-timeUp:
			return
		}
	}
}
