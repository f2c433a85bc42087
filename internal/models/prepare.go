package models

import (
	"context"
	"fmt"

	"tau/loop"
)

const (
	// maxAttempts is how often a server is asked for a window that it does not tell.
	maxAttempts = 3
	// Below smallWindow, the tools and one file leave no room for the work.
	smallWindow = 8192
	// A conversation under harmlessTokens fits any window, so it needs no question.
	harmlessTokens = 2000
)

// Prepare returns model with the window that its server really gives it, for a
// conversation of about that many tokens. A local server may have to load the
// model first, so call it with no lock held. It returns model itself if there is
// nothing new.
func (r *Registry) Prepare(ctx context.Context, model *loop.Model, tokens int) *loop.Model {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.lookUpLocked(model.Provider)
	if p == nil || !p.leavesToServer(model.ID) || p.entry.ModelOverrides[model.ID].ContextWindow != nil {
		return model
	}
	// The server may have been down, or the model not yet installed, when it was asked.
	if p.served != nil && !p.served.lists(model.ID) && tokens > harmlessTokens && p.relists < maxAttempts {
		p.relists++
		p.served = nil
	}
	if p.local || tokens > harmlessTokens {
		r.askLocked(ctx, p, model.ID)
	}
	s := p.served
	told := s.find(model.ID)
	if told == nil {
		return model
	}
	if told.Unsettled && s.attempts[told.ID] < maxAttempts {
		s.attempts[told.ID]++
		settled := *told
		r.withoutLock(ctx, loadTimeout, func(ctx context.Context) {
			settled, _ = s.server.Settle(ctx, settled) // after a failure, the guess stays
		})
		*told = settled
	}
	if !told.Unsettled && told.Window > 0 && told.Window < smallWindow {
		r.warnOnceLocked(fmt.Sprintf("%s has a window of only %d tokens, too few for most work: %s",
			model.ID, told.Window, s.server.Remedy()))
	}
	current := p.model(model.ID)
	if current == nil || current.ContextWindow == model.ContextWindow {
		return model
	}
	return current
}
