package provider

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tau/loop"
)

// A refusal is a failure that the server reported, and what could be learned from it.
type refusal struct {
	*loop.ProviderError
	cause cause
	field string // the path of the refused field, or several names of which one is meant
	text  string // the start of the message, in lower case

	// The figures in the message, or 0. See knownMessages.
	limit, input, total int
}

func (r *refusal) Unwrap() error { return r.ProviderError }

// serverError classifies an error body. status is 0 for an error inside a stream.
//
// The status decides first. If it leaves the cause open, as 400 does, the error's code decides, and then its message.
// The tables in known_errors.go hold every code and message that counts. An error that is in neither, but names a
// field in its "param", is taken to refuse that field.
func serverError(status int, body []byte) *refusal {
	const maxText = 4 << 10 // bounds the work on an error that echoes the whole request
	e := parseErrorBody(body)
	status = cmp.Or(status, e.status)
	message := cmp.Or(e.message, strings.TrimSpace(e.codes), http.StatusText(status), "the server reported an error")
	r := &refusal{
		ProviderError: &loop.ProviderError{Message: message, Status: status, RetryAfter: e.wait},
		text:          normalizeMessage(message[:min(len(message), maxText)] + " " + e.param),
	}
	status = cmp.Or(status, statusOfType(e.codes))
	byStatus := causeOfStatus(status)
	applies := func(known knownError) bool { return byStatus == unknownCause || known.overrides == status }
	byCode := causeOfCode(e.codes, applies)
	byMessage := r.matchMessage(applies)

	r.cause = cmp.Or(byCode, byMessage, byStatus)
	switch {
	case byCode == overflow && byMessage == overflowWithCap:
		r.cause = byMessage // the message says the same in more detail
	case status == 0 && (r.cause == unknownCause || r.cause == badImage):
		r.cause = transient // a stream broke off, and nothing says that the request was at fault
	case (r.cause == unknownCause || r.cause == badField) && e.param != "":
		r.cause = badField
		r.field = e.param
	case r.cause == unknownCause && isBoilerplate(message):
		r.cause = unexplained
	}
	r.setOutcome(status)
	return r
}

// causeOfStatus returns what a status means by itself.
func causeOfStatus(status int) cause {
	const groqNoCapacity, anthropicOverloaded = 498, 529
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return badKey
	case http.StatusPaymentRequired:
		return quotaSpent
	case http.StatusRequestEntityTooLarge:
		return overflow
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, groqNoCapacity, anthropicOverloaded:
		return busy
	case http.StatusRequestTimeout, http.StatusConflict:
		return transient
	}
	if status >= 500 {
		return transient
	}
	return unknownCause
}

// statusOfType returns the status that Anthropic and OpenAI send with a type of error outside a stream, or 0.
func statusOfType(codes string) int {
	for code := range strings.FieldsSeq(codes) {
		switch code {
		case "invalid_request_error", "not_found_error":
			return http.StatusBadRequest
		case "authentication_error", "permission_error":
			return http.StatusUnauthorized
		case "rate_limit_error", "rate_limit_exceeded", "overloaded_error", "server_is_overloaded", "slow_down":
			return http.StatusTooManyRequests
		}
	}
	return 0
}

func causeOfCode(codes string, applies func(knownError) bool) cause {
	for _, known := range &knownCodes {
		if applies(known) && strings.Contains(codes, known.text) {
			return known.cause
		}
	}
	return unknownCause
}

// matchMessage returns the cause in the first row of knownMessages that applies and matches, and keeps its captures.
func (r *refusal) matchMessage(applies func(knownError) bool) cause {
	for _, known := range &knownMessages {
		if !applies(known) {
			continue
		}
		pattern := compileMessage(known.text)
		match := pattern.FindStringSubmatch(r.text)
		if match == nil {
			continue
		}
		captured := map[string]string{}
		for group, name := range pattern.SubexpNames() {
			captured[name] = match[group]
		}
		r.limit = max(parseCount(captured["limit"]), parseCount(captured["over"])-1)
		r.input = parseCount(captured["input"])
		r.total = parseCount(captured["total"])
		if names, ok := strings.CutPrefix(string(known.cause), string(badField)); ok {
			r.field = cmp.Or(names, captured["field"])
			return badField
		}
		return known.cause
	}
	return unknownCause
}

// parseCount reads a number such as 32,768, and returns 0 for "".
func parseCount(text string) int {
	number, _ := strconv.ParseInt(strings.ReplaceAll(text, ",", ""), 10, 32)
	return int(number)
}

// compileMessage turns the text of a row of knownMessages into a pattern. Refusals are too rare to keep it.
func compileMessage(text string) *regexp.Regexp {
	const number = `>\d+(?:,\d{3})*)`
	return regexp.MustCompile(strings.NewReplacer(
		" ", `\s*`, `\*`, `(?s:.{0,120}?)`, `\{field\}`, `(?P<field>[\w.\[\]]*\w)`,
		`\{limit\}`, `(?P<limit`+number, `\{over\}`, `(?P<over`+number,
		`\{input\}`, `(?P<input`+number, `\{total\}`, `(?P<total`+number,
	).Replace(regexp.QuoteMeta(strings.ToLower(text))))
}

func normalizeMessage(message string) string {
	return strings.ToLower(strings.NewReplacer(`"`, "", "'", "", "`", "", `\`, "").Replace(message))
}

// isBoilerplate reports whether a message gives no reason. Cerebras sends an empty body for a request
// that is too long, and OpenRouter does not always pass on what its backend said.
func isBoilerplate(message string) bool {
	return slices.Contains([]string{"Bad Request", "Unprocessable Entity", "Provider returned error"}, message)
}

// setOutcome tells the caller what kind of failure r is, and what may help.
func (r *refusal) setOutcome(status int) {
	switch r.cause {
	case busy, inputRateLimit:
		r.Kind = loop.FailureBusy
	case quotaSpent, capOverCredit:
		r.Kind = loop.FailureQuota
	case zeroQuota:
		r.Kind = loop.FailureQuota
		r.Message = "your plan has no quota for this model, so choose another model: " + r.Message
	case filtered:
		r.Kind = loop.FailureFilter
	case badSchema:
		r.Kind = loop.FailureSchema
	case overflow, overflowWithCap:
		r.markOverflow()
	}
	r.Retryable = r.Kind == loop.FailureBusy || r.cause == transient || r.cause == brokenCall

	// A gateway may pass on its backend's overflow as a failure of its own. The status still
	// decides that the request is retried; a compaction is only the last resort.
	if r.cause == transient && status >= 500 {
		byMessage := r.matchMessage(func(knownError) bool { return true })
		if byMessage == overflow || byMessage == overflowWithCap {
			r.markOverflow()
		}
	}
}

func (r *refusal) markOverflow() {
	r.Overflow = true
	r.Window = r.limit
}

// suspectOverflow uses the size of the request where the server's answer leaves an overflow possible.
func (q *preparedRequest) suspectOverflow(r *refusal) {
	switch r.cause {
	case unexplained:
		// If a compaction has little to take away, the images are ruled out first.
		images, _ := q.shownImages()
		imagesFirst := len(images) > 0 && !q.mostlyHistory
		if q.window() > 0 && q.inputTokens > q.window()*6/10 && !imagesFirst {
			r.markOverflow()
		}
	case inputRateLimit:
		// An input near a whole minute's allowance may never be let in. But cached tokens
		// need not count, so the error stays retryable, and a compaction is the last resort.
		if q.inputTokens > r.limit*3/4 {
			r.markOverflow()
		}
	}
}

// setStopReason records how the reply ended. It fails if the server gave no reason, or one that leaves no usable reply.
func (r *reply) setStopReason(reason string) error {
	switch {
	case reason == "":
		return io.ErrUnexpectedEOF
	case isStop(reason, lengthStops):
		r.message.StopReason = loop.StopLength
	case !isStop(reason, normalStops):
		return r.stoppedEarly()
	}
	return nil
}

// isStop reports whether reason, or a part of it between dots, is in a list of known stop reasons.
func isStop(reason, known string) bool {
	listed := func(part string) bool { return slices.Contains(strings.Fields(known), foldName(part)) }
	return slices.ContainsFunc(strings.Split(reason, "."), listed)
}

// foldName makes end_turn, END_TURN and endTurn the same.
func foldName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// stoppedEarly returns the error for a stop reason that leaves no usable reply.
func (r *reply) stoppedEarly() error {
	reason := r.message.RawStopReason
	err := &loop.ProviderError{Message: "the provider stopped the reply: " + reason}
	if r.explanation != "" {
		err.Message += ": " + r.explanation
	}
	switch {
	case isStop(reason, overflowStops):
		err.Overflow = true
	case isStop(reason, filterStops):
		err.Kind = loop.FailureFilter
	case isStop(reason, transientStops):
		err.Retryable = true
	}
	return err
}
