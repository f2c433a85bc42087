package main

import (
	"context"
	"strings"

	"tau/internal/models"
	"tau/internal/sessions"
	"tau/loop"
)

// This file has the checks that can be made only once everything has started.

// checkSetup is called before each request to a model. Under --strict, it refuses the
// request if there has been any warning about the set-up.
func (l *launch) checkSetup(ctx context.Context, model *loop.Model) error {
	l.warnIfUnpriced(model)
	if !l.strict {
		l.warnOfUnknownTools(ctx)
		return nil
	}
	return l.warnings.Check(func() error {
		l.server.WaitForStart(ctx)
		l.warnOfUnknownTools(ctx)
		l.agent.WarnOfSetup(ctx)
		workspace := l.agent.Workspace()
		workspace.Resources.ContextFiles() // these two read the files, and warn of those left out
		workspace.Resources.Commands()
		if _, err := workspace.Site.Wait(ctx); err != nil {
			return err
		}
		return ctx.Err()
	})
}

func (l *launch) warnIfUnpriced(model *loop.Model) {
	if !l.limits.CapsCost() || model == nil || l.replay != "" || models.Priced(model) || model.Cost.Free {
		return
	}
	name := model.Provider + "/" + model.ID
	if _, warned := l.warnedUnpriced.LoadOrStore(name, true); !warned {
		l.warnings.WarnOfSetup(name + ` has no price, so --max-cost cannot stop it; give it a "cost" in models.json, or use --max-turns`)
	}
}

func (l *launch) warnOfUnknownTools(ctx context.Context) {
	if !l.tools.NamesTools() {
		return
	}
	l.server.WaitForStart(ctx)
	if ctx.Err() != nil {
		return
	}
	l.warnedOfTools.Do(func() {
		var names []string
		for _, tool := range l.agent.Tools() {
			names = append(names, tool.Name)
		}
		if l.schema.compiled != nil {
			names = append(names, sessions.AnswerTool)
		}
		if unknown := l.tools.Unknown(names); len(unknown) > 0 {
			l.warnings.Warn("no tool is called " + strings.Join(unknown, " or ") + "; there are " + strings.Join(names, ", "))
		}
	})
}

// reportUnsupported says which of the user's Pi settings tau cannot honour. A Pi package
// may be a guard, so leaving one out is a warning and not just a note.
func (l *launch) reportUnsupported() {
	text, harmless := l.project.Settings.Unsupported()
	switch {
	case text == "":
	case harmless:
		l.warnings.Note(text)
	default:
		l.warnings.Warn(text)
	}
}
