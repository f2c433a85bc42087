package provider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tau/loop"
)

const imageRefused = "(image omitted: the server refused a request that held it)"

// An imageKey names one image of one message. A pointer would not do, because a
// compaction reads the messages from the session again.
type imageKey struct {
	timestamp int64
	callID    string
	block     int
	size      int
	end       string // the last bytes of the data
}

func keyOf(m *loop.Message, block int) imageKey {
	data := m.Content[block].Data
	end := strings.Clone(data[max(0, len(data)-32):])
	return imageKey{timestamp: m.Timestamp, callID: m.ToolCallID, block: block, size: len(data), end: end}
}

// shownImages returns the images that the workarounds let through, which are always the latest ones, newest first.
// It also returns how many of them are fresh, which means that no reply has followed them.
func (q *preparedRequest) shownImages() (shown []imageKey, fresh int) {
	answered := false
	for _, m := range slices.Backward(q.Messages) {
		answered = answered || isReply(m)
		for i, block := range slices.Backward(m.Content) {
			if block.Type != loop.BlockImage {
				continue
			}
			if !q.seesImages() || keyOf(m, i) == q.lastHiddenImage || len(shown)+1 == q.imageLimit {
				return shown, fresh
			}
			shown = append(shown, keyOf(m, i))
			if !answered {
				fresh++
			}
		}
	}
	return shown, fresh
}

func (q *preparedRequest) seesImages() bool { return slices.Contains(q.Model.Input, "image") }

// requiredImages returns how many of the latest images the request must not go without: those from the first
// user message that it is to answer on. A prompt that failed, and that the user followed with another, is not one.
func (q *preparedRequest) requiredImages() (required int) {
	images := 0
	foundPrompt := false
	for _, m := range slices.Backward(q.Messages) {
		if !q.RequirePromptImages || isReply(m) || m.Failed() && foundPrompt {
			break
		}
		for _, block := range m.Content {
			if block.Type == loop.BlockImage {
				images++
			}
		}
		if m.Role == loop.RoleUser {
			foundPrompt = true
			required = images
		}
	}
	return required
}

// needsSight reports whether the latest prompt has an image that is required. Once a model has replied to it,
// the image may make way for newer ones, but a model that takes no images still cannot go on with that work.
func (q *preparedRequest) needsSight() bool {
	isImage := func(block loop.Block) bool { return block.Type == loop.BlockImage }
	foundPrompt := false
	for _, m := range slices.Backward(q.Messages) {
		if !q.RequirePromptImages || foundPrompt && (isReply(m) || m.Failed()) {
			break
		}
		if m.Role == loop.RoleUser && slices.ContainsFunc(m.Content, isImage) {
			return true
		}
		foundPrompt = foundPrompt || m.Role == loop.RoleUser
	}
	return false
}

// checkRequiredImages fails if the model is already known not to take the prompt's images.
func (q *preparedRequest) checkRequiredImages() error {
	switch {
	case (!q.seesImages() || q.imageLimit == 1) && q.needsSight():
		return fmt.Errorf(`the prompt has an image, and %s/%s takes only text; choose another model or, if this one `+
			`does see images, give it "input": ["text", "image"] in models.json`, q.Model.Provider, q.Model.ID)
	case q.imageLimit > 0 && q.requiredImages() >= q.imageLimit:
		return fmt.Errorf("the prompt has more images than the %d that %s/%s takes", q.imageLimit-1, q.Model.Provider, q.Model.ID)
	}
	return nil
}

// withoutHiddenImages returns the messages with a note in place of each image that is not shown.
func (q *preparedRequest) withoutHiddenImages() []*loop.Message {
	if q.lastHiddenImage == (imageKey{}) && q.imageLimit == 0 {
		return q.Messages
	}
	shown, _ := q.shownImages()
	images := 0
	messages := slices.Clone(q.Messages)
	for i, m := range slices.Backward(q.Messages) {
		for j, block := range slices.Backward(m.Content) {
			if block.Type != loop.BlockImage {
				continue
			}
			images++
			if images <= len(shown) {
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
// Required images never go, so the refusal then stands.
func (q *preparedRequest) hideImages(r *refusal) string {
	shown, fresh := q.shownImages()
	required := q.requiredImages()
	if len(shown) <= required || !q.mayBlameImages(r, shown) {
		return ""
	}
	keep := required
	if fresh < len(shown) {
		keep = max(keep, fresh)
	}
	switch {
	case r.cause == noImages && q.needsSight(), r.cause == tooManyImages && 0 < r.limit && r.limit < required:
		return ""
	case r.cause == noImages:
		q.imageLimit = 1
		return "images; a note stands in for each"
	case r.cause == tooManyImages && 0 < r.limit && r.limit < len(shown):
		q.imageLimit = r.limit + 1
		return fmt.Sprintf("images; a note stands in for all but the latest %d", r.limit)
	case r.cause == tooManyImages:
		q.imageLimit = len(shown)
		keep = max(keep, len(shown)/4, min(len(shown)-1, 1))
	case r.Overflow:
		keep = max(keep, fresh/4)
	}
	q.lastHiddenImage = shown[keep]
	if keep == 0 {
		return "images; a note stands in for those so far"
	}
	return "images; a note stands in for the older ones"
}

// mayBlameImages reports whether a request without some of the shown images is worth a try.
func (q *preparedRequest) mayBlameImages(r *refusal, shown []imageKey) bool {
	switch {
	case r.cause == badImage || r.cause == tooManyImages || r.cause == noImages:
		return true
	case r.Retryable:
		return false
	case r.Overflow: // images reach a limit in bytes long before the window is full
		imageBytes := 0
		for _, image := range shown {
			imageBytes += image.size
		}
		return !containsAny(r.text, "token", "context") && imageBytes > totalLength(q.sentBody)/2
	case r.cause == unknownCause && r.Status != http.StatusNotFound:
		return q.wasRefusedBefore(r) // the session is stuck, and only a try can tell why
	}
	return r.cause == unexplained
}

// wasRefusedBefore reports whether the last prompt ended in a refusal with r's status too.
func (q *preparedRequest) wasRefusedBefore(r *refusal) bool {
	for _, m := range slices.Backward(q.Messages) {
		if m.Role == loop.RoleAssistant {
			return q.isOwnReply(m) && strings.HasPrefix(m.ErrorMessage, fmt.Sprintf("HTTP %d:", r.Status))
		}
	}
	return false
}
