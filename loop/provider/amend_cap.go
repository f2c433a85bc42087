package provider

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

const (
	leastUsefulCap = 64  // under it, asking is pointless
	smallestGuess  = 512 // of a cap; a smaller number in a refusal is something else
)

// lowerCap answers a refusal that the output cap caused: it is more than the
// model can write or the account can pay for, or with the input it is more than
// the window or a minute's allowance holds.
func (q *query) lowerCap(r *refusal) string {
	w := r.words
	sent := q.sentCap
	if sent == 0 {
		sent = q.window() // a server that is given no cap assumes the largest
	}
	var lower int
	switch {
	case w.has("afford"):
		affordable, _ := w.numberAfter("afford")
		lower = affordable * 9 / 10 // the balance only falls
	case w.limitsOutputAlone() && w.asksMoreThanAllowed():
		lower = w.tokenLimit()
	case q.countsCapWithInput(r):
		return q.fitCapToLimit(w, sent)
	case q.blamesCap(r, sent):
		lower = cmp.Or(statedCap(w, sent), max(sent/4, min(sent/2, 4096), smallestGuess))
	}
	if lower < leastUsefulCap || lower >= sent {
		return ""
	}
	q.mostOutput = lower
	q.capIsCredit = r.Status == http.StatusPaymentRequired
	return fmt.Sprintf("the output cap; replies are limited to %d tokens", lower)
}

// blamesCap reports whether r says that the cap by itself is too high.
func (q *query) blamesCap(r *refusal, sent int) bool {
	w := r.words
	if !r.mayNameCause() || !w.namesOutputCap() || w.has("budget") {
		return false
	}
	if r.Overflow { // the input is the likelier cause
		return w.saysTooMuch() && sent >= 2*q.inputTokens && containsAny(string(w), "max_")
	}
	statesLimit := statedCap(w, sent) > 0 && w.without(outputCapNames()...).has("max", "limit", "above", " over ")
	return w.saysTooMuch() || statesLimit || r.Status == http.StatusPaymentRequired
}

// statedCap returns the largest cap that w allows, or 0 if it gives none.
func statedCap(w wording, sent int) (stated int) {
	for _, n := range w.numbers() {
		if n < sent && n >= smallestGuess {
			stated = max(stated, n)
		}
	}
	if stated > 0 && (w.has("exclusive") || w.has("less than") && !w.has("equal")) {
		return stated - 1
	}
	return stated
}

// countsCapWithInput reports whether r is about a limit on the sum of both.
func (q *query) countsCapWithInput(r *refusal) bool {
	w := r.words
	limit := w.tokenLimit()
	requested, _ := w.numberAfter("requested")
	if limit == 0 || q.sentCap == 0 {
		return false
	}
	if w.saysAllowanceIsUsed() || r.Status == http.StatusTooManyRequests {
		return w.asksMoreThanAllowed() && requested >= q.sentCap // else a wait will do, or the input alone is too much
	}
	citesCap := w.namesOutputCap() || limit != q.sentCap && slices.Contains(w.numbers(), q.sentCap)
	return r.Overflow && (citesCap || q.couldBeInput(requested-q.sentCap))
}

// couldBeInput reports whether a server's count is near enough to our estimate.
func (q *query) couldBeInput(tokens int) bool {
	return tokens >= q.inputTokens/2 && tokens <= q.inputTokens*5
}

// fitCapToLimit gives the cap the room that the input leaves. If that is little,
// it leaves the refusal to a compaction.
func (q *query) fitCapToLimit(w wording, sent int) string {
	limit := w.tokenLimit()
	input := cmp.Or(q.statedInput(w, limit), q.inputTokens)
	if w.has("at least") { // vLLM stops counting at the first token too many
		input = max(input, q.inputTokens*5/4)
	}
	room := limit - input - limit/50
	if room >= sent || q.mostOutputNow > 0 { // the figures do not explain the refusal
		room = min(room, sent/2)
	}
	if room < leastUsefulCap || room < minAnswerTokens && slices.ContainsFunc(q.Messages, isReply) {
		return ""
	}
	q.mostTotal = limit
	q.mostOutputNow = room
	return fmt.Sprintf("the output cap; it is lowered so that input and output fit %d tokens", limit)
}

// statedInput returns the size of the input by the server's count, or 0.
func (q *query) statedInput(w wording, limit int) int {
	numbers := slices.DeleteFunc(w.numbers(), func(n int) bool { return n == limit || n == q.sentCap })
	if len(numbers) == 0 {
		return 0
	}
	largest := slices.Max(numbers)
	requested, _ := w.numberAfter("requested")
	input := largest
	if largest == requested || slices.Contains(numbers, largest-q.sentCap) { // it is the sum
		input = largest - q.sentCap
	}
	if !q.couldBeInput(input) && w.saysAllowanceIsUsed() || input+q.sentCap <= limit {
		return 0
	}
	return input
}
