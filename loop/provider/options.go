package provider

import "cmp"

const (
	minAnswerTokens = 1024  // left for the answer, however full the window or large the budget
	windowMargin    = 4096  // kept free of a large window, because the input is only estimated
	largeOutput     = 32768 // room past this is partly used for a wider margin
)

func (q *preparedRequest) level() string { return cmp.Or(q.ThinkingLevel, "off") }

// thinks reports whether the model is asked to think.
func (q *preparedRequest) thinks() bool {
	return q.Model.Reasoning && q.ThinkingLevel != "" && q.ThinkingLevel != "off"
}

// turnsThinkingOff reports whether the model must be told not to think.
func (q *preparedRequest) turnsThinkingOff() bool {
	wire, mapped := q.Model.ThinkingLevelMap["off"]
	return q.Model.Reasoning && !q.thinks() && (!mapped || wire != nil)
}

// effort returns the thinking level's name on the wire. For "off" that is the
// model's own name for it, else offName; and "" if nothing is to be said.
func (q *preparedRequest) effort(offName string) string {
	switch {
	case q.thinks():
		return q.levelName(q.ThinkingLevel, q.ThinkingLevel)
	case q.turnsThinkingOff():
		return q.levelName("off", offName)
	}
	return ""
}

func (q *preparedRequest) levelName(level, unmapped string) string {
	if wire := q.Model.ThinkingLevelMap[level]; wire != nil {
		return *wire
	}
	return unmapped
}

// budgetLevel returns the thinking level as one of the four that have a budget.
func (q *preparedRequest) budgetLevel() string {
	if q.ThinkingLevel == "xhigh" || q.ThinkingLevel == "max" {
		return "high"
	}
	return q.ThinkingLevel
}

// thinkingBudget returns the tokens that the thinking level may spend.
func (q *preparedRequest) thinkingBudget() int {
	level := q.budgetLevel()
	if budget, ok := q.client.ThinkingBudgets[level]; ok {
		return budget
	}
	switch level {
	case "minimal":
		return 1024
	case "low":
		return 2048
	case "medium":
		return 8192
	}
	return 16384
}

// outputCap returns the most tokens that the reply may have, or 0 if unknown.
func (q *preparedRequest) outputCap() int { return q.fitOutput(cmp.Or(q.MaxTokens, q.Model.MaxTokens)) }

// fitOutput lowers a cap to what the model can write and its window can hold,
// since servers refuse a request whose input plus cap is over the window.
func (q *preparedRequest) fitOutput(tokens int) int {
	if q.Model.MaxTokens > 0 {
		tokens = min(tokens, q.Model.MaxTokens)
	}
	for _, limit := range []int{q.maxOutput, q.maxOutputOnce} {
		if limit > 0 {
			tokens = min(cmp.Or(tokens, limit), limit)
		}
	}
	window := q.window()
	if window <= 0 {
		return tokens
	}
	room := window - q.inputTokens - min(windowMargin, window/8)
	cautiousRoom := max(min(room, largeOutput), room-q.inputTokens/8)
	return min(tokens, max(minAnswerTokens, cautiousRoom))
}

// window returns the most tokens of input and output together, or 0 if unknown.
func (q *preparedRequest) window() int {
	if q.maxTotal > 0 && (q.Model.ContextWindow <= 0 || q.maxTotal < q.Model.ContextWindow) {
		return q.maxTotal
	}
	return q.Model.ContextWindow
}

// writeCap writes the output cap, and records it in case the server refuses it.
func (q *preparedRequest) writeCap(w *writer, key string, tokens int) {
	q.sentCap = tokens
	w.add(`?:?`, key, tokens)
}

// capKey returns the name of the output cap in chat completions.
func (q *preparedRequest) capKey() string {
	if (q.MaxTokensField == "max_tokens") != q.swapCapKey {
		return "max_tokens"
	}
	return "max_completion_tokens"
}

// hasSystem reports whether a system prompt is sent in its own place.
func (q *preparedRequest) hasSystem() bool { return !isBlank(q.System) && !q.noSystemRole }

func (q *preparedRequest) systemRole() string {
	if q.Model.Reasoning && q.SupportsDeveloperRole && !q.noDeveloperRole {
		return "developer"
	}
	return "system"
}
