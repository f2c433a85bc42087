// Package compact keeps a conversation within a model's context window. A [Window] knows
// the window's size and says when and where to cut, [Summarize] has a model summarize the
// messages before the cut, and [Clip] shortens those that must stay.
//
// Package agent calls it, and does the saving: nothing here changes a message or a session.
// A cut never separates a tool call from its result.
package compact

import (
	"cmp"
	"maps"
	"slices"

	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/loop"
)

// A Plan is a way to make room: summarize the messages before Cut, or apply Clippings.
type Plan struct {
	Cut           int // the index of the first message to keep; 0 if nothing is to be summarized
	SummaryWindow int // the size in estimated tokens that the summary's requests must fit
	Clippings     []Clipping
}

// IsEmpty reports whether the plan makes no room.
func (p Plan) IsEmpty() bool { return p.Cut == 0 && len(p.Clippings) == 0 }

// Plan returns an ordinary compaction, which keeps as many recent messages as the settings ask for.
func (w *Window) Plan(messages []*loop.Message) Plan {
	return Plan{Cut: findCut(messages, w.keep(), w.Room()), SummaryWindow: w.SummaryWindow()}
}

// PlanAfterOverflow returns a compaction of messages that the server could not take. The
// server knows better than our estimate, so most of them go, even if they seem to fit.
func (w *Window) PlanAfterOverflow(messages []*loop.Message) Plan {
	const little = 500
	all := Estimate(messages...)
	cut := findCut(messages, min(w.keep(), max(all/4, little)), min(w.Room(), max(all/2, little)))
	if cut == 0 {
		cut = findCut(messages, all/4, max(all/2, w.keep()))
	}
	if cut == 0 && len(messages) > 1 && messages[0].Role == loop.RoleCompactionSummary &&
		Estimate(messages[0]) > max(all/4, little) {
		cut = 1 // the last summary was written for a larger window
	}
	return Plan{Cut: cut, SummaryWindow: w.SummaryWindow()}
}

// PlanRecovery returns what to do after the server refused messages as too large, when
// earlier recoveries in a row have not helped. The server's window may be unknown, so each
// further refusal halves the context. fresh is as for [Measure].
func (w *Window) PlanRecovery(messages []*loop.Message, fresh, earlier int) Plan {
	const (
		maxRecoveries = 5
		minTokens     = 1000 // a smaller context cannot be the cause
	)
	w.calibrate(messages, fresh)
	plan := w.PlanAfterOverflow(messages)
	if earlier == 0 && plan.Cut > 0 {
		return plan
	}
	all := Estimate(messages...)
	if earlier == maxRecoveries || w.ServerTokens(all) < minTokens {
		return Plan{}
	}
	// The summary's requests must be smaller than the one that was refused.
	refused := w.estimatedTokens(w.Overhead()) + all
	plan.SummaryWindow = min(cmp.Or(plan.SummaryWindow, refused), refused*3/4)
	summarized := Estimate(messages[:plan.Cut]...)
	if summarized > all/2 {
		return plan
	}
	clippings := Clip(messages, min(w.Room(), all/2))
	if len(clippings) == 0 && summarized > all/10 {
		return plan
	}
	return Plan{Clippings: clippings}
}

// findCut returns the index of the first message to keep so that about keepTokens
// of the newest remain, or 0 if nothing is old enough to summarize. It never
// separates a tool call from its result. A message that would take what is kept past
// maxTokens is summarized, if the conversation has gone on after it.
func findCut(messages []*loop.Message, keepTokens, maxTokens int) int {
	var cut, kept int
	wentOn := false // a later message did not fail
	for i := len(messages) - 1; i >= 0; i-- {
		kept += Estimate(messages[i])
		if kept > maxTokens && wentOn {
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

// A Clipping is shorter content for the message at Index. Nil content leaves the message out.
type Clipping struct {
	Index   int
	Content []loop.Block
}

// Clip shortens the messages that a compaction had to keep, if they alone do not fit the window.
func (w *Window) Clip(messages []*loop.Message) []Clipping {
	if w.Room() <= 0 {
		return nil
	}
	return Clip(messages, w.Room())
}

// Clip shortens the longest pieces of messages, so that they take about room
// tokens. It is for what a summary cannot replace: the last turn. A prompt that
// awaits its answer is never clipped, and if that prompt is what does not fit, Clip returns nil.
func Clip(messages []*loop.Message, room int) []Clipping {
	all := Estimate(messages...)
	if all <= room {
		return nil
	}
	indexes := clippable(messages)
	size := 0
	for _, i := range indexes {
		size += Estimate(messages[i])
	}
	if size < all/4 {
		return nil
	}
	allowed := room - (all - size)
	if allowed <= 0 {
		allowed = size / 4
	}
	const shortestPiece = 200
	for limit := max(allowed*4, shortestPiece); ; limit = max(limit*3/4, shortestPiece) {
		clippings, freed := clipTo(messages, indexes, limit)
		excess := size - freed - allowed
		if excess <= 0 {
			return clippings
		}
		if limit == shortestPiece {
			return withFewerCalls(messages, clippings, excess)
		}
	}
}

const callsLeftOut = "[More calls of this reply ran, but they are left out for lack of room.]"

// withFewerCalls is for a reply with so many calls that they do not fit even when each is
// clipped. It extends clippings to drop the last calls and their results, until excess tokens are freed.
func withFewerCalls(messages []*loop.Message, clippings []Clipping, excess int) []Clipping {
	contents := make(map[int][]loop.Block)
	for _, clipping := range clippings {
		contents[clipping.Index] = clipping.Content
	}
	content := func(i int) []loop.Block {
		if clipped, ok := contents[i]; ok {
			return slices.Clone(clipped)
		}
		return slices.Clone(messages[i].Content)
	}
	reply, resultOf := lastTurn(messages)
	blocks := content(reply)
	var calls []int // their indexes in blocks
	for i, block := range blocks {
		if _, answered := resultOf[block.ID]; answered && block.Type == loop.BlockToolCall {
			calls = append(calls, i)
		}
	}
	if len(calls) < 2 {
		return clippings
	}
	for len(calls) > 1 && excess > 0 {
		call := blocks[calls[len(calls)-1]]
		calls = calls[:len(calls)-1]
		result := resultOf[call.ID]
		excess -= Estimate(&loop.Message{Content: append(content(result), call)})
		contents[result] = nil
	}
	lastCall := calls[len(calls)-1]
	lastResult := resultOf[blocks[lastCall].ID]
	contents[reply] = blocks[:lastCall+1]
	contents[lastResult] = append(content(lastResult), loop.Text(callsLeftOut))

	var all []Clipping
	for _, i := range slices.Sorted(maps.Keys(contents)) {
		all = append(all, Clipping{Index: i, Content: contents[i]})
	}
	return all
}

// lastTurn returns the index of the last reply, and those of its results by their calls' ids.
func lastTurn(messages []*loop.Message) (reply int, resultOf map[string]int) {
	resultOf = make(map[string]int)
	for i, m := range slices.Backward(messages) {
		if m.Role == loop.RoleAssistant && !m.Failed() {
			return i, resultOf
		}
		if m.Role == loop.RoleToolResult {
			resultOf[m.ToolCallID] = i
		}
	}
	return 0, nil
}

// clippable returns the indexes of the messages that may be clipped.
func clippable(messages []*loop.Message) (indexes []int) {
	answered := false
	for i, m := range slices.Backward(messages) {
		if m.Failed() {
			continue
		}
		answered = answered || m.Role == loop.RoleAssistant
		if len(m.Content) > 0 && (answered || m.Role != loop.RoleUser) {
			indexes = append(indexes, i)
		}
	}
	slices.Reverse(indexes)
	return indexes
}

// clipTo clips each piece to limit bytes, and returns the tokens that this frees.
func clipTo(messages []*loop.Message, indexes []int, limit int) (clippings []Clipping, freed int) {
	for _, i := range indexes {
		shorter := &loop.Message{Content: clipContent(messages[i].Content, limit)}
		if gain := Estimate(messages[i]) - Estimate(shorter); gain > 0 {
			clippings = append(clippings, Clipping{Index: i, Content: shorter.Content})
			freed += gain
		}
	}
	return clippings, freed
}

func clipContent(content []loop.Block, limit int) (clipped []loop.Block) {
	for _, block := range content {
		switch {
		case block.Type == loop.BlockThinking && len(block.Text) > limit:
			continue // its signature is valid only for the whole text
		case block.Type == loop.BlockImage && limit < 4*format.ImageTokens:
			block = loop.Text("[an image left out]")
		case block.Type == loop.BlockToolCall && len(block.Arguments) > limit:
			block.Arguments = clipArguments(block.Arguments, limit)
		case block.Type == loop.BlockText:
			block.Text = format.ClipMiddle(block.Text, limit)
		}
		clipped = append(clipped, block)
	}
	if len(clipped) == 0 {
		return content
	}
	return clipped
}

// clipArguments keeps every argument of a call that has run. A long value becomes a clipped string.
func clipArguments(arguments []byte, limit int) []byte {
	out := rawjson.Builder(nil).Open()
	_ = rawjson.Object(arguments, func(key, value []byte) { // a call's arguments are an object
		out = out.AnyKey(string(key))
		switch {
		case len(value) <= limit:
			out = append(out, value...)
		case rawjson.IsString(value):
			out = rawjson.AppendString(out, format.ClipMiddle(rawjson.String(value), limit))
		default:
			out = rawjson.AppendString(out, format.ClipMiddle(string(value), limit))
		}
	})
	return out.Close()
}
