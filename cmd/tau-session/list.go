package main

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"tau/internal/sessions"
	"tau/internal/sys/fsutil"
	"tau/internal/text/format"
	"tau/jsonl/session"
)

func (in *invocation) list(operands []string) error {
	var rows []sessions.Row
	if in.all || len(operands) == 0 {
		stored, err := in.finder.List(in.all)
		in.report(err)
		rows = stored
	}
	for _, arg := range operands {
		named, err := in.rowsOf(arg)
		in.report(err)
		rows = append(rows, named...)
	}
	slices.SortStableFunc(rows, func(a, b sessions.Row) int { return b.Modified.Compare(a.Modified) })
	onlyHere := !in.all && len(operands) == 0
	switch {
	case len(rows) == 0 && onlyHere && !in.failed:
		in.note(fmt.Errorf("%w for %s; --all lists every project's", session.ErrNotFound, in.finder.Cwd))
		return errNothing
	case len(rows) == 0:
		return in.noSession()
	case in.json:
		for i := range rows {
			in.record(&rows[i])
		}
	default:
		in.listTable(rows, !onlyHere)
	}
	return nil
}

// rowsOf describes the sessions of one SESSION or DIR operand.
func (in *invocation) rowsOf(arg string) ([]sessions.Row, error) {
	if !fsutil.IsDir(arg) {
		s, err := in.finder.Read(arg, in.stdin)
		if err != nil {
			return nil, err
		}
		defer s.Close()
		return []sessions.Row{sessions.Describe(s)}, nil
	}
	root, err := filepath.Abs(arg)
	if err != nil {
		return nil, err
	}
	dirs := map[string]bool{}
	for _, src := range in.walk(root, false) {
		dirs[filepath.Dir(src.path)] = true
	}
	return sessions.List(slices.Collect(maps.Keys(dirs))...)
}

// listTable prints a row for each session, with its directory if they may be from several.
func (p *printer) listTable(sessions []sessions.Row, withCwd bool) {
	const modelWidth, leastTitle, statusWidth = 32, 30, 60
	align := "lrrrlll"
	heading := []string{"ID", "AGE", "MSGS", "COST", "MODEL", "NAME"}
	if withCwd {
		align += "l"
		heading = append(heading, "DIRECTORY")
	}
	rows := [][]string{append(heading, "STATUS")}
	for _, s := range sessions {
		row := []string{
			format.OneLine(s.ID), format.Age(time.Since(s.Modified)), format.Count(s.MessageCount),
			format.TotalCost(s.Cost, s.UnpricedReplies), truncate(format.OneLine(s.Model), modelWidth),
			truncate(format.OneLine(cmp.Or(s.Name, s.FirstPrompt)), max(leastTitle, p.width-90)),
		}
		if withCwd {
			row = append(row, format.OneLine(s.Cwd))
		}
		state := truncate(format.OneLine(s.Status.String()), statusWidth)
		if s.Pending > 0 {
			state += " (" + format.Count(s.Pending) + " pending)"
		}
		rows = append(rows, append(row, state))
	}
	p.table(align, rows)
}
