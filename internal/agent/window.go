package agent

import (
	"tau/internal/compact"
	"tau/loop"
)

// askForWindow gives the model the window that its server really has, which a
// local one may tell only once the model is loaded. The prompt may be nil.
func (r *run) askForWindow(prompt *loop.Message) {
	a := r.agent
	a.mu.Lock()
	model := a.selected.model
	tokens, _ := compact.Measure(a.history.Messages, a.history.Fresh)
	a.mu.Unlock()
	if prompt != nil {
		tokens += compact.Estimate(prompt)
	}

	prepared := a.config.Models.Prepare(r.ctx, model, tokens)

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.selected.model == model {
		a.selected.model = prepared
	}
}
