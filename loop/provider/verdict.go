package provider

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"tau/loop"
)

// This file decides what follows a failure: a retry, a compaction or a stop.

const statusNoCapacity = 498 // Groq's, for its flex tier

// A refusal is a failure that the server reported, with its words kept whole.
type refusal struct {
	*loop.ProviderError
	words wording
}

func (r *refusal) Unwrap() error { return r.ProviderError }

// serverError classifies an error body. status is 0 for one inside a stream.
func serverError(status int, body []byte) *refusal {
	r := parseReport(body)
	status = cmp.Or(status, r.status)
	message := cmp.Or(r.message, strings.TrimSpace(r.codes), http.StatusText(status), "the server reported an error")
	err := &loop.ProviderError{Message: message, Status: status, RetryAfter: r.wait}
	isNumber := func(code string) bool { return !strings.ContainsFunc(code, unicode.IsLetter) }
	codes := slices.DeleteFunc(strings.Fields(r.codes), isNumber) // one would be taken for a limit
	w := newWording(r.message, strings.Join(codes, " "), r.param)
	switch {
	case w.saysCallIsBroken():
		err.Retryable = true // the next may be sound
		w = ""               // the rest quotes the model, and could say anything
	case w.saysMoneyIsSpent():
		// Waiting does not pay a bill.
	case allowsNothing(status, w):
		err.Message = "your plan has no quota for this model, so choose another model: " + err.Message
	case status == http.StatusTooManyRequests || w.has("rate limit", "too many requests", "throttl", "please wait"):
		tooLarge := w.asksMoreThanAllowed() || status == http.StatusRequestEntityTooLarge && w.has("too large")
		err.Overflow = tooLarge && !w.limitsOutputAlone()
		err.Retryable = !err.Overflow
	case status == http.StatusRequestEntityTooLarge:
		err.Overflow = true
	case mayBeOverflow(status, w) && w.saysInputTooLong():
		err.Overflow = true
	case status != 0:
		err.Retryable = status == http.StatusRequestTimeout || status == http.StatusConflict || status == statusNoCapacity || status >= 500
	default:
		err.Retryable = w.saysPassing() || !w.saysFinal()
	}
	if err.Overflow && w.has("token", "context length", "context size", "window of", "window is", "prompt length") {
		err.Window = w.tokenLimit()
	}
	return &refusal{err, w}
}

// mayBeOverflow rules out what the status explains better. A gateway can pass
// an overflow on as its own failure, but then the words are plain.
func mayBeOverflow(status int, w wording) bool {
	if status > http.StatusInternalServerError {
		return w.has("context", "token", "prompt")
	}
	if status == http.StatusUnauthorized { // Kimi's answer to more than the plan's window
		return w.has("context")
	}
	return status != http.StatusPaymentRequired && status != http.StatusRequestTimeout
}

// allowsNothing reports whether a rate limit is zero, as for a model outside a free tier.
func allowsNothing(status int, w wording) bool {
	if status != http.StatusTooManyRequests && !w.has("quota", "rate limit") {
		return false
	}
	words := slices.DeleteFunc(w.words(), func(word string) bool { return word == "of" || word == "is" || word == "to" })
	for i := 1; i < len(words); i++ {
		isZero := words[i] == "0" || words[i] == "0.0"
		isLimit := slices.Contains([]string{"limit", "limited", "quotavalue"}, words[i-1])
		next := strings.Join(words[i+1:min(i+3, len(words))], " ")
		if isZero && isLimit && !containsAny(next, "remaining", "left") {
			return true
		}
	}
	return false
}

// suspectOverflow goes by the request's own size where the server's words leave
// the cause open. Cerebras, for one, refuses a long request with an empty body.
func (q *query) suspectOverflow(r *refusal) {
	window := q.window()
	nearlyFull := window > 0 && q.inputTokens > window*6/10
	unexplained := r.words.saysNothingUseful() ||
		r.words.saysTooMuch() && !r.words.saysAllowanceIsUsed() && !r.words.namesAnotherSubject()
	if nearlyFull && unexplained && r.blamesRequest() && !r.Retryable && !q.imagesAreLikelier(r) {
		r.Overflow = true
	}
	// An input near a whole minute's allowance may never be let in. But cached tokens
	// need not count, so the error stays retryable, and a compaction is the last resort.
	allowance := r.words.tokenLimit()
	ofInput := r.words.saysAllowanceIsUsed() && r.words.has("token", "tpm") && !r.words.limitsOutputAlone()
	if r.Retryable && ofInput && !r.words.has("requested") && allowance > 0 && q.inputTokens > allowance*3/4 {
		r.Overflow = true
		r.Window = allowance
	}
}

// blamesRequest reports whether another request might be taken where this one
// was not. llama.cpp answers 500 when a chat template or an image fails.
func (r *refusal) blamesRequest() bool {
	switch r.Status {
	case 0, http.StatusBadRequest, http.StatusNotFound, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		return true
	}
	return false
}

// mayNameCause is blamesRequest for a refusal whose words point at a part of the
// request. A plan or a gateway has statuses of its own for what it does not take.
func (r *refusal) mayNameCause() bool {
	switch r.Status {
	case http.StatusPaymentRequired, http.StatusForbidden, http.StatusNotImplemented, http.StatusBadGateway:
		return true
	}
	return r.blamesRequest()
}

// A stop reason counts as one of these kinds if all its words are of that kind.
const (
	normalStopWords = "stop stopped end ended of turn text message sequence word string eos eot endoftext token " +
		"found matched complete completed finish finished done normal natural success ok pause " +
		"reason response answer tool function use call calls"
	lengthStopWords = "length model max output completion new token tokens limit reached continuation finish reason"
)

// takeStopReason sets how the reply ended, or fails if reason leaves no usable
// reply. Gateways pass on their backends' words, so each API may bring any of them.
func (r *reply) takeStopReason(reason, explanation string) error {
	words := splitName(reason)
	switch {
	case allAmong(words, normalStopWords):
		return nil
	case allAmong(words, lengthStopWords):
		r.message.StopReason = loop.StopLength
		return nil
	}
	return stoppedEarly(r.message.RawStopReason, explanation)
}

// splitName returns the words of a name such as end_turn, END_TURN or endTurn, in lower case.
func splitName(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if !unicode.IsLetter(r) || unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		if unicode.IsLetter(r) {
			spaced.WriteRune(unicode.ToLower(r))
		}
		previous = r
	}
	return strings.Fields(spaced.String())
}

func allAmong(words []string, vocabulary string) bool {
	known := strings.Fields(vocabulary)
	isUnknown := func(word string) bool { return !slices.Contains(known, word) }
	return len(words) > 0 && !slices.ContainsFunc(words, isUnknown)
}

// stoppedEarly reports a stop reason that leaves no usable reply.
func stoppedEarly(reason, explanation string) error {
	message := "the provider stopped the reply: " + reason
	if explanation != "" {
		message += ": " + explanation
	}
	reason = strings.ToLower(reason)
	overflow := wording(reason).saysInputTooLong()
	passing := reason == "error" || strings.HasPrefix(reason, "error.") ||
		containsAny(reason, "network_error", "malformed_", "insufficient_system_resource")
	return &loop.ProviderError{Message: message, Overflow: overflow, Retryable: passing && !overflow}
}
