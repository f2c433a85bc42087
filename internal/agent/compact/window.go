package compact

import (
	"math"
	"unicode"

	"tau/internal/settings"
	"tau/internal/text/format"
	"tau/loop"
)

// smallestWindow is the smallest context window that a server is believed to have.
const smallestWindow = 2048

// A Window is one model's context window: how large it is, how much of it a conversation
// uses, and when and where to compact.
//
// It works in two units. The server's tokens are those that the server reports. Estimated
// tokens are those of [Estimate]. A Window learns the ratio between them from the replies,
// and learns when the real window is smaller than the configured one.
type Window struct {
	Configured int // the size in the model's configuration; 0 if unknown
	Settings   settings.Compaction

	Truncates bool // the server has been seen to drop input without saying so

	learned   int           // a smaller size that the server has shown, or 0
	scale     float64       // the server's tokens for each estimated one; 0 until known
	overhead  int           // estimated tokens of the system prompt and the tools; 0 until known
	lastReply *loop.Message // the latest reply to a request with this overhead
}

// Size returns the size of the window in the server's tokens, or 0 if unknown.
func (w *Window) Size() int {
	if w.learned > 0 {
		return w.learned
	}
	return max(0, w.Configured)
}

// Learn takes a size that the server has shown. It reports whether the size is plausible
// and smaller than the one known so far; otherwise it ignores the size.
func (w *Window) Learn(size int) bool {
	if size < smallestWindow || w.Size() > 0 && size >= w.Size() {
		return false
	}
	w.learned = size
	return true
}

// MeasureOverhead measures the system prompt and the tools of request.
func (w *Window) MeasureOverhead(request *loop.Request) {
	quarters := len(request.System)
	for _, tool := range request.Tools {
		quarters += len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	if overhead := quarters/4 + 1; overhead != w.overhead {
		w.overhead = overhead
		w.lastReply = nil
	}
}

// Overhead returns the server's tokens for the system prompt and the tools, or 0 if unknown.
func (w *Window) Overhead() int { return w.ServerTokens(w.overhead) }

// ServerTokens converts estimated tokens to the server's.
func (w *Window) ServerTokens(estimated int) int { return int(float64(estimated) * max(1, w.scale)) }

// estimatedTokens converts the server's tokens to estimated ones.
func (w *Window) estimatedTokens(tokens int) int { return int(float64(tokens) / max(1, w.scale)) }

// reserve returns how many of the server's tokens to keep free. The default setting suits
// large windows; with it, a small one would be compacted on every turn.
func (w *Window) reserve() int {
	if w.Size() > 0 && w.Settings.ReserveTokens > w.Size()/2 {
		return w.Size() / 4
	}
	return w.Settings.ReserveTokens
}

// ceiling returns the most of the server's tokens that a context should have, however large the window is, since
// every request pays to read them all. It leaves room beside the system prompt, or each turn would be compacted.
func (w *Window) ceiling() int {
	if w.Settings.MaxContextTokens == 0 {
		return math.MaxInt32
	}
	return max(w.Settings.MaxContextTokens, 2*w.Overhead())
}

// Room returns how many estimated tokens of messages fit. It is negative if the system
// prompt and the tools alone do not.
func (w *Window) Room() int {
	if w.Size() == 0 {
		return math.MaxInt32
	}
	return w.estimatedTokens(w.Size()-w.reserve()) - w.overhead
}

// keep returns how many estimated tokens of the newest messages a compaction keeps.
func (w *Window) keep() int {
	keep := min(w.Settings.KeepRecentTokens, max(0, w.Room()/2))
	if w.Size() > 0 {
		keep = min(keep, w.estimatedTokens(min(w.Size(), w.ceiling())/4))
	}
	return keep
}

// SummaryWindow returns the size in estimated tokens, by which the requests for a summary are sized.
func (w *Window) SummaryWindow() int {
	const enough = 16_000 // under a lower ceiling, a summary would take many small requests
	return w.estimatedTokens(min(w.Size(), max(w.ceiling(), enough)))
}

// maxScale is the ratio for a tokenizer with one token for each byte, plus its chat template.
// A server's count that is further off than this does not measure the text.
const maxScale = 5

// calibrate compares the latest count at or after index fresh with our estimate.
func (w *Window) calibrate(messages []*loop.Message, fresh int) {
	at := lastCounted(messages, fresh)
	if at >= 0 && w.overhead > 0 {
		w.updateScale(inputTokens(messages[at]), w.overhead+Estimate(messages[:at]...))
	}
}

// updateScale takes the server's count of a request, and our estimate of it.
func (w *Window) updateScale(counted, estimated int) {
	scale := float64(counted) / float64(estimated)
	switch {
	case scale > maxScale:
	case w.Truncates: // the count may cover only a part of the request
		w.scale = max(w.scale, scale)
	default:
		w.scale = scale
	}
}

// IsFull reports whether the messages, with a prompt that is about to join them,
// leave less than the reserve free or pass the ceiling. prompt may be nil, and fresh is as for [Measure].
func (w *Window) IsFull(messages []*loop.Message, fresh int, prompt *loop.Message) bool {
	counted := 0
	estimated := w.overhead
	at := lastCounted(messages, fresh)
	if at >= 0 {
		counted = totalTokens(messages[at])
		estimated = 0
	}
	estimated += Estimate(messages[at+1:]...)
	if prompt != nil {
		estimated += Estimate(prompt)
	}
	limit := min(w.Size()-w.reserve(), w.ceiling())
	if w.Size() == 0 || counted+estimated*maxScale <= limit {
		return false // at any scale, so skip the pass over all the text that calibrating takes
	}
	w.calibrate(messages, fresh)
	return counted+w.ServerTokens(estimated) > limit
}

// WasExceeded reports whether the last message is a reply to a request that was larger than the window.
func (w *Window) WasExceeded(messages []*loop.Message) bool {
	if len(messages) == 0 {
		return false
	}
	last := messages[len(messages)-1]
	return last.Role == loop.RoleAssistant && last.Usage != nil && last.Usage.Input+last.Usage.CacheRead > w.Size()
}

// Measure returns the size of a context: what the provider counted for the last good
// reply, plus an estimate for what follows. Replies before index fresh were counted before
// a compaction, so they are ignored. If no reply is left, all is estimated and counted is false.
func Measure(messages []*loop.Message, fresh int) (tokens int, counted bool) {
	at := lastCounted(messages, fresh)
	tokens = Estimate(messages[at+1:]...)
	if at < 0 {
		return tokens, false
	}
	return tokens + totalTokens(messages[at]), true
}

// Estimate guesses how many tokens messages add to a request.
func Estimate(messages ...*loop.Message) (tokens int) {
	for _, m := range messages {
		if m.ExcludeFromContext || m.Failed() {
			continue
		}
		quarters := format.QuarterTokens(m.Command) + format.QuarterTokens(m.Output) + format.QuarterTokens(m.Summary)
		for i := range m.Content {
			block := &m.Content[i]
			quarters += format.QuarterTokens(block.Text) + len(block.Name) + format.QuarterTokens(block.Arguments)
			if block.Type == loop.BlockImage {
				tokens += format.ImageTokens
			}
		}
		tokens += (quarters + 3) / 4
	}
	return tokens
}

// lastCounted returns the index of the last good reply with a count, at or after fresh, or -1.
func lastCounted(messages []*loop.Message, fresh int) int {
	for i := len(messages) - 1; i >= fresh; i-- {
		if m := messages[i]; m.Role == loop.RoleAssistant && !m.Failed() && totalTokens(m) > 0 {
			return i
		}
	}
	return -1
}

// inputTokens returns the server's count of the request that a reply answers.
func inputTokens(reply *loop.Message) int {
	if reply.Usage == nil {
		return 0
	}
	return reply.Usage.Input + reply.Usage.CacheRead + reply.Usage.CacheWrite
}

func totalTokens(reply *loop.Message) int {
	if reply.Usage == nil {
		return 0
	}
	return max(reply.Usage.TotalTokens, inputTokens(reply)+reply.Usage.Output)
}

// eachText visits the text of messages that any server counts. It returns the
// bytes of their calls' arguments, which a server may format in its own way.
func eachText(messages []*loop.Message, visit func(text string)) (argumentBytes int) {
	for _, m := range messages {
		if m.ExcludeFromContext || m.Failed() {
			continue
		}
		visit(m.Output)
		visit(m.Summary)
		for i := range m.Content {
			block := &m.Content[i]
			argumentBytes += len(block.Arguments)
			if block.Type != loop.BlockThinking {
				visit(block.Text)
			}
		}
	}
	return argumentBytes
}

func textBytes(messages []*loop.Message) (size int) {
	arguments := eachText(messages, func(text string) { size += len(text) })
	return size + arguments
}

// minimumTokens returns a lower bound for the tokens of messages. Any character counts as
// a quarter of a token, and a run of one symbol, such as an indent or a rule, is one character.
func minimumTokens(messages []*loop.Message) int {
	quarters := 0
	arguments := eachText(messages, func(text string) {
		var previous rune
		for _, r := range text {
			if r != previous || unicode.IsLetter(r) || unicode.IsDigit(r) {
				quarters++
			}
			previous = r
		}
	})
	return (quarters + arguments/2) / 4 // arguments hold escapes and indents
}

// optionalTokens estimates the thinking and the images in messages.
func optionalTokens(messages []*loop.Message) (tokens int) {
	for _, m := range messages {
		for i := range m.Content {
			switch block := &m.Content[i]; block.Type {
			case loop.BlockThinking:
				tokens += format.QuarterTokens(block.Text) / 4
			case loop.BlockImage:
				tokens += format.ImageTokens
			}
		}
		if m.Usage != nil {
			tokens += m.Usage.Reasoning
		}
	}
	return tokens
}
