package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tau/internal/sessions"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
	"tau/internal/text/format"
	"tau/jsonl/session"
	"tau/loop"
)

// A job is a session that a tau may be working in.
type job struct {
	name string // as the user knows it
	path string

	isCurrent bool // in version 3, since tau never appends to another
}

func newJob(s *session.Session, given string) job {
	return job{name: cmp.Or(given, s.Header().ID), path: s.Path(), isCurrent: s.IsCurrent()}
}

// A script may have started a job just before it names it here.
const (
	startPatience     = time.Second // for any job to take its session
	startingTauAtMost = time.Minute // for one that has marked its start
)

// findJob waits for a job that may be starting. That is so while its session is missing or another
// project's, and also, with wantsRun, while no tau holds it: its last run may not be the one meant.
func (in *invocation) findJob(arg string, wantsRun bool) (job, error) {
	if arg == "-" {
		return job{}, cli.UsageError("SESSION must be a file or an id here, not stdin")
	}
	in.firstLook = cmp.Or(in.firstLook, time.Now())
	for ; ; time.Sleep(50 * time.Millisecond) {
		// Asked first, so that a tau which opens its session in between is seen by the look that follows.
		waited := time.Since(in.firstLook)
		isLastLook := waited > startingTauAtMost || waited > startPatience && !in.finder.IsStarting(arg)

		s, isElsewhere, err := in.readJob(arg)
		mayAppear := errors.Is(err, session.ErrNotFound) || errors.Is(err, session.ErrAmbiguous) ||
			errors.Is(err, fs.ErrNotExist) || errors.Is(err, session.ErrNotSession)
		if mayAppear && !isLastLook {
			continue
		}
		if err != nil {
			return job{}, err
		}
		j := newJob(s, arg)
		s.Close()
		if j.path == "" {
			return job{}, fmt.Errorf("%s is not a file", arg)
		}
		if !isElsewhere && (!wantsRun || sessions.IsHeld(j.path)) {
			return j, nil
		}
		if isLastLook && isElsewhere {
			in.note(fmt.Errorf("took the session %s of %s", s.Header().ID, s.Header().Cwd))
		}
		if isLastLook {
			return j, nil
		}
	}
}

// readJob is stricter than [sessions.Finder.Read] about the ids that scripts choose: "api" may be a folder too,
// and "job-1" must not reach "job-10".
func (in *invocation) readJob(arg string) (s *session.Session, isElsewhere bool, err error) {
	if arg == "" || sessions.IsPath(arg) {
		s, err := in.finder.Read(arg, nil)
		mayBeID := !strings.Contains(arg, "/") && !strings.HasSuffix(arg, ".jsonl")
		if !mayBeID || !errors.Is(err, session.ErrNotSession) {
			return s, false, err
		}
	}
	path, found, err := in.finder.Find(arg)
	if err != nil {
		return nil, false, err
	}
	isGenerated := len(found.ID) >= 32 && strings.Trim(found.ID, "0123456789abcdef-") == ""
	if found.ID != arg && (!isGenerated || len(arg) < 4) {
		return nil, false, fmt.Errorf("%w with the id %q; if you mean %q, give that id in full", session.ErrNotFound, arg, found.ID)
	}
	s, err = session.Read(path)
	return s, !found.IsIn(in.finder.Cwd), err
}

// findJobs expands the SESSION and DIR operands, and reports those that name nothing.
func (in *invocation) findJobs(operands []string) ([]job, error) {
	if len(operands) == 0 {
		operands = []string{""} // the latest
	}
	var jobs []job
	for _, arg := range operands {
		if fsutil.IsDir(arg) {
			inFolder := in.each(in.walk(arg, false), nil, func(s *session.Session, src source) {
				jobs = append(jobs, newJob(s, src.given))
			})
			if inFolder > 0 || strings.Contains(arg, "/") {
				continue
			}
		}
		j, err := in.findJob(arg, true)
		in.report(err)
		if err == nil {
			jobs = append(jobs, j)
		}
	}
	if len(jobs) == 0 && !in.failed {
		return nil, session.ErrNotFound
	}
	return jobs, nil
}

func (in *invocation) wait(operands []string) error {
	jobs, err := in.findJobs(operands)
	if err != nil {
		return err
	}
	rows, err := waitForAll(jobs)
	if err != nil {
		return err
	}
	var codes []exitStatus
	for i, row := range rows {
		codes = append(codes, exitOfRun(row.Status))
		if in.json {
			in.record(&row)
		} else if row.State != sessions.Done {
			in.note(fmt.Errorf("%s: %s", jobs[i].name, row.Status))
		} else if row.Pending > 0 {
			in.note(fmt.Errorf("%s: done, with %s for its next run", jobs[i].name, format.Plural(row.Pending, "message")))
		}
	}
	// A script loops on exitLimit, so a failure that running again will not fix takes precedence.
	for _, worst := range []exitStatus{exitFailed, exitLimit} {
		if slices.Contains(codes, worst) {
			return worst
		}
	}
	return nil
}

// waitForAll returns how each job ended. One that starts again while another is awaited is awaited again.
func waitForAll(jobs []job) ([]sessions.Row, error) {
	for {
		for _, j := range jobs {
			if err := sessions.Wait(j.path); err != nil {
				return nil, err
			}
		}
		var rows []sessions.Row
		for _, j := range jobs {
			s, err := session.Read(j.path)
			if err != nil {
				return nil, err
			}
			row := sessions.Describe(s)
			if exitOfRun(row.Status) != exitFailed && sessions.DiedStarting(s) {
				row.Status = sessions.Status{State: sessions.Interrupted, ErrorMessage: "its latest tau ended before it saved its prompt"}
			}
			rows = append(rows, row)
			s.Close()
		}
		if !slices.ContainsFunc(rows, func(row sessions.Row) bool { return row.State == sessions.Running }) {
			return rows, nil
		}
	}
}

// exitOfRun returns the status that print mode gives for a run that ended in this way.
func exitOfRun(s sessions.Status) exitStatus {
	switch {
	case s.State == sessions.Done:
		return exitOK
	case s.State == sessions.Limit && s.Limit != sessions.TotalCostLimit: // that limit would stop a new run too
		return exitLimit
	}
	return exitFailed
}

func (in *invocation) stop(operands []string) error {
	jobs, err := in.findJobs(operands)
	if err != nil {
		return err
	}
	stopped := false
	for _, j := range jobs {
		err := sessions.Stop(j.path)
		if err == nil {
			stopped = true
		} else if err != sessions.ErrNotHeld {
			in.report(fmt.Errorf("%s: %w", j.name, err))
		}
	}
	if !stopped && !in.failed {
		in.note(sessions.ErrNotHeld)
		return errNothing
	}
	return nil
}

func (in *invocation) send(operands []string) error {
	text, err := in.messageText(operands[1])
	if err != nil {
		return err
	}
	j, err := in.findJob(operands[0], false)
	if err != nil {
		return err
	}
	if !j.isCurrent {
		return fmt.Errorf("%s is not in version 3, so no run would take the message; 'tau-session fork' makes a copy that is", j.path)
	}
	if err := sessions.Send(j.path, loop.UserMessage(text), in.followUp); err != nil {
		return err
	}
	// Ask only now: a tau that was there before the message may have ended without it.
	held := sessions.IsHeld(j.path)
	if in.json {
		in.record(struct {
			File    string `json:"sessionFile"`
			Running bool   `json:"running"`
		}{j.path, held})
	}
	if !held {
		in.note(errors.New("no agent is running in the session; the message waits for its next run"))
	}
	return nil
}

func (in *invocation) messageText(arg string) (string, error) {
	text := arg
	if arg == "-" {
		data, err := io.ReadAll(io.LimitReader(in.stdin, sessions.MaxInboxBytes+1))
		if err != nil {
			return "", fmt.Errorf("cannot read stdin: %w", err)
		}
		if len(data) > sessions.MaxInboxBytes {
			return "", fmt.Errorf("stdin is larger than %d MiB", sessions.MaxInboxBytes>>20)
		}
		text = strings.TrimPrefix(string(data), "\uFEFF")
		text = strings.ReplaceAll(text, "\r\n", "\n")
		text = strings.Trim(text, "\n")
	}
	switch {
	case strings.TrimSpace(text) == "":
		return "", cli.UsageError("the message is empty")
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return "", errors.New("the message is not UTF-8 text")
	}
	return text, nil
}
