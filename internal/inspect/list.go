package inspect

import (
	"cmp"
	"time"

	"tau/internal/format"
	"tau/jsonl/session"
)

// List prints a row for each session, with its directory if they are from several.
func (p *Printer) List(infos []session.Info, withCwd bool, now time.Time) {
	if p.JSON {
		for i := range infos {
			p.Record(&infos[i])
		}
		return
	}
	const modelWidth, leastTitle = 32, 30
	align := "lrrrll"
	rows := [][]string{{"ID", "AGE", "MSGS", "COST", "MODEL", "NAME"}}
	if withCwd {
		align += "l"
		rows[0] = append(rows[0], "DIRECTORY")
	}
	for _, info := range infos {
		row := []string{
			oneLine(info.ID), format.Age(now.Sub(info.Modified)), format.Count(info.MessageCount), format.Cost(info.Cost),
			truncate(oneLine(info.Model), modelWidth),
			truncate(oneLine(cmp.Or(info.Name, info.FirstPrompt)), max(leastTitle, p.Width-80)),
		}
		if withCwd {
			row = append(row, oneLine(info.Cwd))
		}
		rows = append(rows, row)
	}
	p.table(align, rows)
}

// Fork prints where a new session is, and nothing else.
func (p *Printer) Fork(s *session.Session) {
	if !p.JSON {
		p.line(safePath(s.Path()))
		return
	}
	p.Record(struct {
		File string `json:"sessionFile"`
		ID   string `json:"sessionId"`
	}{s.Path(), s.Header().ID})
}
