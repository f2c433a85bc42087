package provider

import (
	"cmp"
	"net/http"
	"strings"

	"tau/internal/rawjson"
)

const (
	minAnswerTokens = 1024  // left for the answer, however full the window or large the budget
	windowMargin    = 4096  // kept free, because the input is only estimated
	ampleOutput     = 32768 // room past this is partly spent on a wider margin
	maxCacheKey     = 64
)

// thinks reports whether the model is asked to think.
func (q *query) thinks() bool {
	return q.Model.Reasoning && q.ThinkingLevel != "" && q.ThinkingLevel != "off"
}

// turnsThinkingOff reports whether the model must be told not to think.
func (q *query) turnsThinkingOff() bool {
	wire, mapped := q.Model.ThinkingLevelMap["off"]
	return q.Model.Reasoning && !q.thinks() && (!mapped || wire != nil)
}

// effort returns the thinking level's name on the wire. For "off" that is the
// model's own name for it, else offName; and "" if nothing is to be said.
func (q *query) effort(offName string) string {
	switch {
	case q.thinks():
		return q.levelName(q.ThinkingLevel, q.ThinkingLevel)
	case q.turnsThinkingOff():
		return q.levelName("off", offName)
	}
	return ""
}

func (q *query) levelName(level, unmapped string) string {
	if wire := q.Model.ThinkingLevelMap[level]; wire != nil {
		return *wire
	}
	return unmapped
}

// budgetLevel returns the thinking level as one of the four that have a budget.
func (q *query) budgetLevel() string {
	if q.ThinkingLevel == "xhigh" || q.ThinkingLevel == "max" {
		return "high"
	}
	return q.ThinkingLevel
}

// thinkingBudget returns the tokens that the thinking level may spend.
func (q *query) thinkingBudget() int {
	level := q.budgetLevel()
	if budget, ok := q.budgets[level]; ok {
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
func (q *query) outputCap() int { return q.fitOutput(cmp.Or(q.MaxTokens, q.Model.MaxTokens)) }

// fitOutput lowers a cap to what the model can write and its window can hold,
// since servers refuse a request whose input plus cap is over the window.
func (q *query) fitOutput(tokens int) int {
	if q.Model.MaxTokens > 0 {
		tokens = min(tokens, q.Model.MaxTokens)
	}
	if q.Model.ContextWindow <= 0 {
		return tokens
	}
	room := q.Model.ContextWindow - q.inputTokens - windowMargin
	cautiousRoom := max(min(room, ampleOutput), room-q.inputTokens/8)
	return min(tokens, max(minAnswerTokens, cautiousRoom))
}

// cacheKey returns the session id, cut to fit prompt_cache_key.
func (q *query) cacheKey() string {
	return strings.ToValidUTF8(q.SessionID[:min(len(q.SessionID), maxCacheKey)], "")
}

// appendCacheMark adds the member that makes Anthropic cache all up to here.
func (q *query) appendCacheMark(out rawjson.Builder) rawjson.Builder {
	out = out.Key("cache_control").Open().String("type", "ephemeral")
	if q.longCache {
		out = out.String("ttl", "1h")
	}
	return out.Close()
}

// setAffinity names the session, so that a gateway can send it to a warm cache.
func (q *query) setAffinity(header http.Header) {
	if !q.SendSessionAffinityHeaders {
		return
	}
	names := []string{"x-client-request-id", "x-session-affinity"}
	openAIName := "session_id"
	if q.Model.API == APIResponses {
		names = names[:1]
		openAIName = "session-id"
	}
	switch q.SessionAffinityFormat {
	case "openrouter":
		names = []string{"x-session-id"}
	case "mistral":
		names = []string{"x-affinity"}
	case "openai":
		names = append(names, openAIName)
	}
	for _, name := range names {
		setHeader(header, name, q.SessionID)
	}
}

func (q *query) setBearer(header http.Header) {
	if q.key != "" {
		header.Set("Authorization", "Bearer "+q.key)
	}
}
