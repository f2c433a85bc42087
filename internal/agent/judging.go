package agent

import (
	"slices"
	"time"

	"tau/internal/judge"
	"tau/internal/status"
	"tau/loop"
)

// This file is the door for package judge, which looks at each turn of a run.

func (r *run) appointJudges() {
	if r.input.Schema != nil {
		r.form = judge.NewForm(r.input.Schema)
		r.judges = append(r.judges, r.form)
	} else if r.agent.config.WantsText {
		r.judges = append(r.judges, new(judge.Silence))
	}
	r.judges = append(r.judges, new(judge.Repeats))
}

// withAnswerTool adds the form's tool. That has no effects, so it needs no hooks,
// and no list of tools turns it off.
func (r *run) withAnswerTool(tools []loop.Tool) []loop.Tool {
	if r.form == nil {
		return tools
	}
	answer := r.form.Tool()
	tools = slices.DeleteFunc(tools, func(other loop.Tool) bool { return other.Name == answer.Name })
	return append(tools, answer)
}

// saveRemarkLocked saves the verdict's remark at once, so that a run which stops
// here can be taken up again.
func (r *run) saveRemarkLocked() {
	if r.verdict.Remark == "" {
		return
	}
	err := r.agent.saveAndShowLocked(&loop.Message{
		Role:       loop.RoleCustom,
		CustomType: status.RemarkType,
		Content:    []loop.Block{loop.Text(r.verdict.Remark)},
		Display:    true,
		Timestamp:  time.Now().UnixMilli(),
	})
	r.stopIfUnsavedLocked(err)
}
