// Package compact decides where to cut a long conversation, and has a model
// summarize the part before the cut.
package compact

import (
	"unicode/utf8"

	"tau/loop"
)

// imageTokens is a rough price for an image of any size.
const imageTokens = 1200

// Cut returns the index of the first message to keep so that about keepTokens
// of the newest remain, or 0 if nothing is old enough to summarize. It never
// parts a tool call from its result. A message that would make what is kept pass
// mostTokens is summarized, if the conversation has gone on after it.
func Cut(messages []*loop.Message, keepTokens, mostTokens int) int {
	cut, kept, wentOn := 0, 0, false
	for i := len(messages) - 1; i >= 0; i-- {
		if kept += Estimate(messages[i]); kept > mostTokens && wentOn {
			break
		}
		if messages[i].Role != loop.RoleToolResult {
			cut, wentOn = i, wentOn || !messages[i].Failed()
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
		quarters := quarterTokens(m.Command) + quarterTokens(m.Output) + quarterTokens(m.Summary)
		for i := range m.Content {
			block := &m.Content[i]
			quarters += quarterTokens(block.Text) + len(block.Name) + quarterTokens(block.Arguments)
			if block.Type == loop.BlockImage {
				tokens += imageTokens
			}
		}
		tokens += (quarters + 3) / 4
	}
	return tokens
}

// quarterTokens weighs text by the UTF-8 length of its characters: four ASCII
// ones make a token, but a Chinese or Japanese one is a token alone.
func quarterTokens[T ~string | ~[]byte](text T) (quarters int) {
	for i := range len(text) {
		switch c := text[i]; {
		case c < utf8.RuneSelf:
			quarters++
		case c >= 0xE0: // starts three or four bytes
			quarters += 4
		case c >= 0xC0:
			quarters += 2
		}
	}
	return quarters
}
