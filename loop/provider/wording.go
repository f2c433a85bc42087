package provider

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A wording is a server's complaint in lower case. Servers say the same thing in
// dozens of ways, so its methods look for the parts of a meaning, such as a word
// of size and a subject, and not for whole phrases.
type wording string

// maxWording bounds the work on an error that echoes the whole request.
const maxWording = 4 << 10

// A number under smallestLimit is a status, or a count of something other than tokens.
const smallestLimit = 1000

func newWording(parts ...string) wording {
	var text strings.Builder
	for _, part := range parts {
		part, _, _ = strings.Cut(part, "', value: ") // Fireworks goes on to quote the field that it refuses
		text.WriteString(part[:min(len(part), maxWording)])
		text.WriteByte(' ')
	}
	// Python servers write a field's path with arrows, which are no comparison.
	return wording(strings.ReplaceAll(strings.ToLower(text.String()), " -> ", "."))
}

// has reports whether w holds any of the phrases. A space in a phrase also
// stands for the underscore or hyphen of an error code.
func (w wording) has(phrases ...string) bool {
	return containsAny(string(w), phrases...) || containsAny(w.spaced(), phrases...)
}

func (w wording) spaced() string {
	return strings.ReplaceAll(strings.ReplaceAll(string(w), "_", " "), "-", " ")
}

// without returns w with the phrases taken out.
func (w wording) without(phrases ...string) wording {
	text := w.spaced()
	for _, phrase := range phrases {
		text = strings.ReplaceAll(text, phrase, " ")
	}
	return wording(text)
}

// saysTooMuch reports whether something is said to be over a limit.
func (w wording) saysTooMuch() bool {
	_, counted := w.numberAfter("than")
	if w.has("more than") && (counted || w.has("max", "allow", "limit")) {
		return true
	}
	// A limit and a size, side by side, need no word to compare them.
	sizes := slices.DeleteFunc(w.numbers(), func(n int) bool { return n < smallestLimit })
	if len(sizes) > 1 && w.has("token", "length") && w.has("max", "limit", "only", "allow") {
		return true
	}
	return w.has(
		"too long", "too length", "too large", "too big", "too many", "too much", "too high", "oversize",
		"exceed", "overflow", "surpass", "beyond", "over the", "above the", "not fit", "n't fit",
		"longer than", "larger than", "greater than", "bigger than", "higher than", " > ", ">=", "out of context",
		"reduce", "shorten", "fewer", "at most", "less than", "only supports up to", "<=",
		"range of", "valid range", "supported range", "out of range", "between",
		"超过", "超出", "过长", "超长", "范围")
}

// namesOutputCap reports whether w speaks of the tokens that a reply may have.
func (w wording) namesOutputCap() bool { return w.without(outputCapNames()...) != w.without() }

func outputCapNames() []string {
	return []string{"max completion tokens", "max output tokens", "max new tokens", "max tokens", "maxoutputtokens",
		"maxtokens", "completion tokens", "output tokens", "output token", "num predict", "maximum tokens you requested"}
}

// saysInputTooLong reports whether the conversation is said not to fit.
func (w wording) saysInputTooLong() bool {
	// Python servers say these of one field, and go on to quote its value.
	if w.has("extra inputs") || w.has("input should") && w.has(`"loc"`, "'loc'") {
		return false
	}
	// vLLM reports the room that is left for a reply, which is less than none.
	if w.has("tokens must be at least 1, got -") || w.has("supports only") && w.has("k context") {
		return true
	}
	if w.has("in request", "in the request", "request exceed", "total") {
		w = wording(strings.ReplaceAll(string(w), "max tokens", "tokens")) // in prose, so not the field
	}
	w = w.without("context deadline", "deadline exceeded", "context cancel",
		"invalid request", "bad request", "input should", "image and text", "litellm max retries")
	namesWindow := w.has("maximum context", "context length", "context window", "context size", "context limit",
		"n ctx", "上下文")
	if namesWindow {
		if w.namesOutputCap() && !w.has("input", "prompt", "messages", "request") {
			return false
		}
		return w.saysTooMuch() || w.has("maximum", "limit", "full", "reached", "not enough", "too small") ||
			len(w.numbers()) > 0
	}
	if w.saysAllowanceIsUsed() || w.namesImages() || w.namesAnotherSubject() {
		return false
	}
	if w.namesOutputCap() && !w.has("input", "prompt") {
		return false
	}
	if w.has("maximum prompt", "maximum input", "max input", "max prompt") && w.has("length", "token") {
		return true
	}
	subject := w.has("context", "prompt", "input", "token", "conversation", "history", "message", "sequence length",
		"much text", "text is too", "text bytes",
		"request too", "request is too", "request size", "request entity", "request exceeds", "payload", "body", "输入")
	return subject && w.saysTooMuch()
}

// namesAnotherSubject reports whether what is too large is something that a
// shorter conversation would not change.
func (w wording) namesAnotherSubject() bool {
	onlyTools := w.has("tools") && !w.has("prompt", "conversation", "token")
	return onlyTools || w.has("function name", "function.name", "tool name", ".name", "call id", ".id",
		"description", "schema", "temperature", "top p", "budget", "cache control", "cache key", "stop sequence",
		"header", "metadata", "api key", "access token", "auth", "timeout", "timed out", "retries", "concurren",
		"declarations", "expired", "seconds", "queue", "overloaded")
}

// saysAllowanceIsUsed reports whether the limit is on use over time, or on money.
func (w wording) saysAllowanceIsUsed() bool {
	return w.has("rate limit", "too many requests", "throttl", "quota", "spend", "per min", "per hour", "per day",
		"per month", "daily", "weekly", "monthly", "please wait", "credit", "billing") ||
		w.without("balancer").has("balance")
}

// saysMoneyIsSpent reports whether the account has to be paid for first.
func (w wording) saysMoneyIsSpent() bool {
	return w.has("insufficient_quota", "credit_balance_exhausted", "spend_limit_", "usage_limit_exceeded",
		"insufficient balance", "spending limit", "credits are depleted")
}

// saysCallIsBroken reports whether the server could not parse a call that the model wrote.
func (w wording) saysCallIsBroken() bool {
	return w.has("tool_use_failed", "output_parse_failed", "parsing tool call", "parse tool call", "parse input at pos")
}

// asksMoreThanAllowed reports whether w gives a size that is over its limit, so that no wait can help.
func (w wording) asksMoreThanAllowed() bool {
	requested, _ := w.numberAfter("requested")
	limit := w.tokenLimit()
	return limit > 0 && requested > limit
}

// limitsOutputAlone reports whether w is about an allowance that the input does not count toward.
func (w wording) limitsOutputAlone() bool {
	return w.has("output tokens per", "otpm") && !w.has("input")
}

func (w wording) namesImages() bool {
	return w.without("immedia", "provision", "revision", "division").has(
		"image", "picture", "photo", "media", "vision", "multimodal", "multi modal", "inline data", "inlinedata",
		"pixel", "base64", "mime", "图片", "图像")
}

// saysPassing reports whether the server itself calls the failure a passing one.
func (w wording) saysPassing() bool {
	return w.has("overloaded", "api error", "server error", "internal error", "unavailable", "timeout", "timed out",
		"resource exhausted", "try again", "capacity")
}

// saysFinal reports whether the same request would only fail again.
func (w wording) saysFinal() bool {
	return w.has("invalid request", "invalid argument", "invalid param", "invalid prompt", "bad request", "validation",
		"authenticat", "unauthori", "api key", "permission", "forbidden", "access denied", "not found", "no such",
		"not exist", "unknown model", "unsupported", "not support", "content filter", "policy", "moderation", "safety",
		"flagged", "inappropriate", "prohibited", "billing", "credit", "payment", "current quota") ||
		w.without("balancer").has("balance")
}

// saysNothingUseful reports whether w gives no cause, or only blames the content.
func (w wording) saysNothingUseful() bool {
	rest := w.without("invalid", "request", "bad", "error", "argument", "parameters", "parameter", "params", "provider",
		"returned", "upstream", "failed", "contains an", "unprocessable", "entity", "status", "code", "no body", "input",
		"message", "detail", "null", "type")
	return !strings.ContainsFunc(string(rest), unicode.IsLetter)
}

// words splits w into words, whole numbers and signs of comparison. Digits that
// are part of a name, as in "llama-3-8192", stay in it.
func (w wording) words() []string {
	text := string(w)
	for _, sign := range []string{">", "<", "+"} {
		text = strings.ReplaceAll(text, sign, " "+sign+" ")
	}
	isGap := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.,/<>+", r)
	}
	var words []string
	for _, word := range strings.FieldsFunc(text, isGap) {
		parts := strings.Split(strings.Trim(word, ".,-"), ",")
		if !slices.ContainsFunc(parts[1:], func(part string) bool { return len(part) != 3 }) {
			parts = []string{strings.Join(parts, "")} // the commas mark thousands
		}
		words = append(words, parts...)
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

func wholeNumber(word string) (n int, ok bool) {
	parsed, err := strconv.ParseUint(word, 10, 31)
	return int(parsed), err == nil
}

// numbers returns the whole numbers in w.
func (w wording) numbers() (numbers []int) {
	for _, word := range w.words() {
		if n, ok := wholeNumber(word); ok {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// numberAfter returns the first number that follows one of the cues within a few words.
func (w wording) numberAfter(cues ...string) (n int, ok bool) {
	const reach = 3
	words := w.words()
	for i, word := range words {
		if !slices.Contains(cues, word) {
			continue
		}
		for _, next := range words[i+1 : min(i+1+reach, len(words))] {
			if n, ok := wholeNumber(next); ok {
				return n, true
			}
		}
	}
	return 0, false
}

// tokenLimit returns the number of tokens that w gives as the limit, or 0.
func (w wording) tokenLimit() int {
	if w.has("bytes", "characters") {
		return 0
	}
	if n, ok := w.numberAfter(">", "<"); ok && n >= smallestLimit {
		return n
	}
	words := w.words()
	start := 0 // of the words since the last number
	for i, word := range words {
		n, ok := wholeNumber(word)
		if !ok {
			continue
		}
		const reach = 6
		before := words[max(start, i-reach):i]
		start = i + 1
		endsLimit := start < len(words) && words[start] == "maximum"
		if n >= smallestLimit && (introducesLimit(before) || endsLimit) {
			return n
		}
	}
	return 0
}

// introducesLimit reports whether the words before a number make it a limit, and
// not the size of the request. The last word that tells decides.
func introducesLimit(words []string) bool {
	for _, word := range slices.Backward(words) {
		switch {
		case containsAny(word, "maximum", "limit", "context", "window", "n_ctx"), word == "max", word == "most":
			return true
		case slices.Contains(strings.Fields("by requested got has contains resulted sent output completion"), word):
			return false
		}
	}
	return false
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
