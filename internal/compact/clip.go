package compact

import (
	"fmt"
	"slices"
	"strings"

	"tau/internal/estimate"
	"tau/internal/rawjson"
	"tau/loop"
)

// A Clipping is shorter content for the message at an index.
type Clipping struct {
	Index   int
	Content []loop.Block
}

// Clip shortens the longest pieces of messages, so that they take about room
// tokens. It is for what a summary cannot replace: the last turn. A prompt that
// awaits its answer is never clipped, and if that is the trouble, nothing is.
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
		if size-freed <= allowed || limit == shortestPiece {
			return clippings
		}
	}
}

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
			continue // its signature holds only for the whole
		case block.Type == loop.BlockImage && limit < 4*estimate.ImageTokens:
			block = loop.Text("[an image left out]")
		case block.Type == loop.BlockToolCall && len(block.Arguments) > limit:
			block.Arguments = clipArguments(block.Arguments, limit)
		case block.Type == loop.BlockText:
			block.Text = clip(block.Text, limit)
		}
		clipped = append(clipped, block)
	}
	if len(clipped) == 0 {
		return content
	}
	return clipped
}

// clipArguments keeps every member of a call that has run. A long one becomes a clipped string.
func clipArguments(arguments []byte, limit int) []byte {
	out := rawjson.Builder(nil).Open()
	_ = rawjson.Object(arguments, func(key, value []byte) { // a call's arguments are an object
		out = out.AnyKey(string(key))
		switch {
		case len(value) <= limit:
			out = append(out, value...)
		case rawjson.IsString(value):
			out = rawjson.AppendString(out, clip(rawjson.String(value), limit))
		default:
			out = rawjson.AppendString(out, clip(string(value), limit))
		}
	})
	return out.Close()
}

// clip keeps both ends of long text: a failure's cause is often at the end.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head := text[:limit/2]
	tail := text[len(text)-limit/2:]
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, len(text)-limit, tail), "")
}
