package provider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tau/loop"
)

const imageRefused = "(image omitted: the server refused a request that held it)"

// An imageKey names one image of one message. It is not an address, since a
// compaction reads the messages anew.
type imageKey struct {
	timestamp int64
	callID    string
	block     int
	size      int
	end       string // of the data
}

func keyOf(m *loop.Message, block int) imageKey {
	data := m.Content[block].Data
	end := strings.Clone(data[max(0, len(data)-32):])
	return imageKey{timestamp: m.Timestamp, callID: m.ToolCallID, block: block, size: len(data), end: end}
}

// A shownImage is an image that a request holds.
type shownImage struct {
	key     imageKey
	message int  // its index
	fresh   bool // no reply has followed it
}

// shownImages returns the images that the lessons let through, oldest first.
func (q *query) shownImages() (shown []shownImage) {
	if !slices.Contains(q.Model.Input, "image") {
		return nil
	}
	fresh := true
	for i, m := range slices.Backward(q.Messages) {
		if isReply(m) {
			fresh = false
		}
		for j := range slices.Backward(m.Content) {
			full := q.imageLimit > 0 && len(shown)+1 >= q.imageLimit
			if m.Content[j].Type == loop.BlockImage && !full && !q.hidden[keyOf(m, j)] {
				shown = append(shown, shownImage{key: keyOf(m, j), message: i, fresh: fresh})
			}
		}
	}
	slices.Reverse(shown)
	return shown
}

// withoutHiddenImages returns the messages with a note in place of each image that is not shown.
func (q *query) withoutHiddenImages() []*loop.Message {
	if len(q.hidden) == 0 && q.imageLimit == 0 {
		return q.Messages
	}
	shown := make(map[[2]int]bool)
	for _, image := range q.shownImages() {
		shown[[2]int{image.message, image.key.block}] = true
	}
	messages := slices.Clone(q.Messages)
	for i, m := range q.Messages {
		for j := range m.Content {
			if m.Content[j].Type != loop.BlockImage || shown[[2]int{i, j}] {
				continue
			}
			if messages[i] == m {
				messages[i] = new(*m)
				messages[i].Content = slices.Clone(m.Content)
			}
			messages[i].Content[j] = loop.Text(imageRefused)
		}
	}
	return messages
}

// hideImages answers a refusal that images may have caused. Servers seldom say
// which one, so the old ones go first, and the fresh ones only if that is not enough.
func (q *query) hideImages(r *refusal) string {
	shown := q.shownImages()
	if len(shown) == 0 || !q.mayBlameImages(r, shown) {
		return ""
	}
	w := r.words
	fresh := len(slices.DeleteFunc(slices.Clone(shown), func(image shownImage) bool { return !image.fresh }))
	keep := 0
	if fresh < len(shown) {
		keep = fresh
	}
	switch {
	case w.saysNoImagesAtAll():
		q.imageLimit = 1
		return "images; a note stands in for each"
	case w.saysTooManyImages():
		if most := statedImageCount(w, len(shown)); most > 0 {
			q.imageLimit = most + 1
			return fmt.Sprintf("images; a note stands in for all but the latest %d", most)
		}
		q.imageLimit = len(shown)
		keep = max(keep, len(shown)/4, min(len(shown)-1, 1))
	case r.Overflow:
		keep = max(keep, fresh/4)
	}
	q.hideThrough(shown[len(shown)-keep-1])
	if keep == 0 {
		return "images; a note stands in for those so far"
	}
	return "images; a note stands in for the older ones"
}

// hideThrough hides last and every image before it.
func (q *query) hideThrough(last shownImage) {
	if q.hidden == nil {
		q.hidden = make(map[imageKey]bool)
	}
	for i, m := range q.Messages[:last.message+1] {
		for j := range m.Content {
			if m.Content[j].Type == loop.BlockImage && (i < last.message || j <= last.key.block) {
				q.hidden[keyOf(m, j)] = true
			}
		}
	}
}

func (q *query) mayBlameImages(r *refusal, shown []shownImage) bool {
	w := r.words
	name := wording(strings.ToLower(q.Model.ID))
	if name.namesImages() { // as llama3.2-vision does
		w = w.without(name.spaced())
	}
	switch {
	case !r.mayNameCause() || w.saysAllowanceIsUsed():
		return false
	case r.Overflow: // a limit in bytes, which images reach long before the window is full
		imageBytes := 0
		for _, image := range shown {
			imageBytes += image.key.size
		}
		return !w.has("token", "context") && imageBytes > q.sentBytes/2
	case w.namesImages():
		return true
	case r.Retryable || r.Status == http.StatusNotFound:
		return false
	case q.wasRefusedBefore(r):
		return true // whatever the words, the session is stuck, and only a try can tell why
	case !r.blamesRequest():
		return false
	}
	// Some servers trip over the array that an image needs, or do not say what is wrong.
	return w.saysNothingUseful() || w.has("content") && w.has("string", "array", "part", "type") ||
		w.has("dimension", "resolution", "width", "aspect ratio", "decode", "attachment", "png", "jpeg", "webp",
			"file data", "download") || w.saysTextOnly()
}

// imagesAreLikelier reports whether images should be ruled out before the request's
// size is blamed: they are named, or a compaction has little left to take away.
func (q *query) imagesAreLikelier(r *refusal) bool {
	shown := q.shownImages()
	return len(shown) > 0 && q.mayBlameImages(r, shown) && (r.words.namesImages() || !q.mostlyHistory)
}

// wasRefusedBefore reports whether the last prompt ended in a refusal with r's status too.
func (q *query) wasRefusedBefore(r *refusal) bool {
	for _, m := range slices.Backward(q.Messages) {
		if m.Role == loop.RoleAssistant {
			return q.wrote(m) && strings.HasPrefix(m.ErrorMessage, fmt.Sprintf("HTTP %d:", r.Status))
		}
	}
	return false
}

func (w wording) saysTextOnly() bool { return w.has("text only", "only text", "only supports text") }

func (w wording) saysNoImagesAtAll() bool {
	refusesKind := w.has("not support", "n't support", "only supported", "no endpoints", "unknown variant",
		"not a multimodal", "not multimodal", "not enabled") || w.saysTextOnly()
	return refusesKind && !w.has("format", "mime", "media type", "image type", "png", "jpeg", "gif", "webp", "size",
		"animated", "more than", "multiple", "up to")
}

func (w wording) saysTooManyImages() bool {
	if w.has("dimension", "pixel", "px", "bytes", "mb", "size", "resolution") {
		return false
	}
	return w.has("too many", "too much", "at most", "up to", "number of", "per request", "more than", "multiple") ||
		w.has("images") && (w.saysTooMuch() || w.has("maximum", "limit"))
}

// statedImageCount returns the most images that w allows, or 0.
func statedImageCount(w wording, sent int) int {
	n, ok := w.numberAfter(">", "most", "to", "maximum", "max", "limit", "than", "only", "allowed")
	if !ok || n >= sent {
		return 0
	}
	return n
}
