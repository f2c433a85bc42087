// Package compact decides where to cut a long conversation, and has a model
// summarize the part before the cut.
package compact

import (
	"tau/internal/estimate"
	"tau/loop"
)

// Cut returns the index of the first message to keep so that about keepTokens
// of the newest remain, or 0 if nothing is old enough to summarize. It never
// parts a tool call from its result. A message that would make what is kept pass
// mostTokens is summarized, if the conversation has gone on after it.
func Cut(messages []*loop.Message, keepTokens, mostTokens int) int {
	var cut, kept int
	wentOn := false // a later message did not fail
	for i := len(messages) - 1; i >= 0; i-- {
		kept += Estimate(messages[i])
		if kept > mostTokens && wentOn {
			break
		}
		if messages[i].Role != loop.RoleToolResult {
			cut = i
			wentOn = wentOn || !messages[i].Failed()
		}
		if kept >= keepTokens && cut > 0 {
			break
		}
	}
	if cut == 1 && messages[0].Role == loop.RoleCompactionSummary {
		return 0 // only the last summary would be summarized again
	}
	return cut
}

// Measure returns the size of a context: what the provider counted for the
// last good reply at or after index fresh, plus an estimate for what follows.
// If there is no such reply, all is estimated and counted is false.
func Measure(messages []*loop.Message, fresh int) (tokens int, counted bool) {
	for i := len(messages) - 1; i >= 0; i-- {
		m := messages[i]
		if i >= fresh && m.Role == loop.RoleAssistant && !m.Failed() && m.Usage != nil {
			u := m.Usage
			if total := max(u.TotalTokens, u.Input+u.Output+u.CacheRead+u.CacheWrite); total > 0 {
				return tokens + total, true
			}
		}
		tokens += Estimate(m)
	}
	return tokens, false
}

// Estimate guesses how many tokens messages add to a request.
func Estimate(messages ...*loop.Message) (tokens int) {
	for _, m := range messages {
		if m.ExcludeFromContext || m.Failed() {
			continue
		}
		quarters := estimate.Quarters(m.Command) + estimate.Quarters(m.Output) + estimate.Quarters(m.Summary)
		for i := range m.Content {
			block := &m.Content[i]
			quarters += estimate.Quarters(block.Text) + len(block.Name) + estimate.Quarters(block.Arguments)
			if block.Type == loop.BlockImage {
				tokens += estimate.ImageTokens
			}
		}
		tokens += (quarters + 3) / 4
	}
	return tokens
}
