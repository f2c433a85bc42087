package provider

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"

	"tau/loop"
)

// Placeholders for content that an API needs and the transcript lacks.
const (
	noResult        = "No result provided"
	noOutput        = "(empty result)"
	imageOmitted    = "(image omitted: model does not support images)"
	imageAttached   = "(the result is an image)"
	imagesCaption   = "Images from the tool results above:"
	acknowledgement = "Noted."
)

// continuePrompt is sent where no user message precedes a reply, as after a blank prompt.
var continuePrompt = &loop.Message{Role: loop.RoleUser, Content: []loop.Block{{Type: loop.BlockText, Text: "(continue)"}}}

// A turn is something the user said, or a reply together with the results of its
// calls. Keeping those together means that nothing can come between them.
type turn struct {
	source       *loop.Message
	calls        []call
	position     int  // of a reply, among the turns; only Responses makes ids of it
	ownModel     bool // a reply whose thinking and signatures this model accepts
	afterResults bool // the turn before ends in tool results

	newTools []loop.Tool // offered from the end of this turn on; they are not part of its cached encoding

	// Known once the turn is encoded.
	json   []byte // array items, each after a comma
	tokens int    // an estimate
}

func (t *turn) isReply() bool { return t.source.Role == loop.RoleAssistant }

// isReply reports whether m is a reply that is sent back.
func isReply(m *loop.Message) bool { return m.Role == loop.RoleAssistant && !m.Failed() }

func (t *turn) equal(other *turn) bool {
	return t.source == other.source && t.ownModel == other.ownModel && t.afterResults == other.afterResults &&
		t.position == other.position && slices.Equal(t.calls, other.calls)
}

// A call is a tool call of a reply.
type call struct {
	block  *loop.Block
	id     string        // on the wire
	result *loop.Message // nil if it was never answered
}

func (c *call) name() string { return cmp.Or(toName(c.block.Name), "unnamed") }

func (c *call) arguments() []byte {
	if len(c.block.Arguments) == 0 {
		return []byte("{}")
	}
	return c.block.Arguments
}

func (c *call) failed() bool { return c.result == nil || c.result.IsError }

// turns returns the transcript as every API accepts it: without failed or empty
// messages, without results that answer no call, and with something to answer
// before each reply, the coming one too. A turn depends on nothing after its
// results, so a longer transcript has the same first turns.
// It builds them in e's working memory.
func (q *preparedRequest) turns(e *encoder) []turn {
	turns := slices.Grow(e.next.turns, len(q.Messages)/2) // about every other message is a result
	if e.usedIDs == nil {
		e.usedIDs = map[string]*loop.Message{}
	}
	lastStale := slices.Index(q.Messages, q.lastStaleMessage)
	if q.noSystemRole && !isBlank(q.System) {
		turns = append(turns, turn{source: loop.UserMessage(q.System)})
	}
	var open []call // of the latest reply
	updates := q.Updates
	for i, m := range q.withoutHiddenImages() {
		switch m.Role {
		case loop.RoleToolResult:
			attachResult(open, m)
		case loop.RoleAssistant:
			open = nil
			if !m.Failed() && hasContent(m) {
				ownModel := q.isOwnReply(m) && i > lastStale
				first := len(e.next.calls)
				e.next.calls = q.appendCalls(e.next.calls, m, ownModel, e.usedIDs)
				open = e.next.calls[first:]
				turns, updates = q.beforeReply(turns, updates, i)
				turns = append(turns, turn{source: m, calls: open, ownModel: ownModel, position: len(turns)})
			}
		default:
			if isUserTurn(m) {
				turns = append(turns, turn{source: m})
			}
		}
	}
	turns, _ = q.beforeReply(turns, updates, math.MaxInt)
	for i := 1; i < len(turns); i++ {
		turns[i].afterResults = !turns[i].isReply() && len(turns[i-1].calls) > 0
	}
	if q.alternateRoles || q.noSystemRole {
		return q.joinUserTurns(turns)
	}
	return turns
}

// beforeReply makes turns ready for the reply at that index of the messages. It adds the updates that are
// due by then, and returns the others. An update's text goes before the user's new messages, so that the
// model answers those. Its tools go after them, because Anthropic takes tools only directly before a reply.
func (q *preparedRequest) beforeReply(turns []turn, updates []loop.Update, index int) ([]turn, []loop.Update) {
	at := len(turns)
	for at > 0 && !turns[at-1].isReply() {
		at--
	}
	var tools []loop.Tool
	for ; len(updates) > 0 && updates[0].At <= index; updates = updates[1:] {
		if !isBlank(updates[0].Text) {
			turns = slices.Insert(turns, at, turn{source: loop.UserMessage(updates[0].Text)})
			at++
		}
		tools = append(tools, q.toolsAddedBy(updates[0])...)
	}
	turns = endWithPrompt(turns)
	turns[len(turns)-1].newTools = tools
	return turns, updates
}

// endWithPrompt adds a user turn, unless turns already ends in something that a model can answer.
func endWithPrompt(turns []turn) []turn {
	if n := len(turns); n == 0 || turns[n-1].isReply() && len(turns[n-1].calls) == 0 {
		return append(turns, turn{source: continuePrompt})
	}
	return turns
}

// attachResult gives result to the first unanswered call with its id, if there is one.
func attachResult(calls []call, result *loop.Message) {
	for i := range calls {
		if c := &calls[i]; c.result == nil && c.block.ID == result.ToolCallID {
			c.result = result
			return
		}
	}
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// hasContent reports whether m has more than thinking and white space.
func hasContent(m *loop.Message) bool {
	fromModel := m.Role == loop.RoleAssistant
	for i := range m.Content {
		block := &m.Content[i]
		switch {
		case block.Type == loop.BlockText && !isBlank(block.Text),
			block.Type == loop.BlockToolCall && fromModel,
			block.Type == loop.BlockImage && !fromModel:
			return true
		}
	}
	return false
}

func isUserTurn(m *loop.Message) bool {
	switch m.Role {
	case loop.RoleUser, loop.RoleCustom:
		return hasContent(m)
	case loop.RoleBashExecution:
		return !m.ExcludeFromContext
	}
	return m.Role == loop.RoleBranchSummary || m.Role == loop.RoleCompactionSummary
}

// blocks iterates over a reply's content; each tool call comes with its call.
// Of another model's reply, thinking and signatures are left out.
func (t *turn) blocks(yield func(loop.Block, *call) bool) {
	calls := t.calls
	for _, block := range t.source.Content {
		if !t.ownModel {
			block.Signature = ""
		}
		var c *call
		switch {
		case block.Type == loop.BlockToolCall:
			c = &calls[0]
			calls = calls[1:]
		case block.Type == loop.BlockText, block.Type == loop.BlockThinking && t.ownModel:
			if isBlank(block.Text) && block.Signature == "" {
				continue
			}
		default:
			continue
		}
		if !yield(block, c) {
			return
		}
	}
}

// userContent returns the text and images that stand for a user's turn.
func (q *preparedRequest) userContent(m *loop.Message) []loop.Block {
	switch m.Role {
	case loop.RoleBashExecution:
		return []loop.Block{loop.Text(describeCommand(m))}
	case loop.RoleBranchSummary:
		return summary("This conversation tried another path and then returned here. Notes from that path:", m)
	case loop.RoleCompactionSummary:
		return summary("The start of this conversation was removed to save space. These notes stand in for it:", m)
	}
	return q.supportedContent(m.Content)
}

func summary(introduction string, m *loop.Message) []loop.Block {
	return []loop.Block{loop.Text(introduction + "\n\n<summary>\n" + m.Summary + "\n</summary>")}
}

// describeCommand tells the model about a shell command that the user ran.
func describeCommand(m *loop.Message) string {
	text := "I ran a shell command myself.\n\n<command>\n" + m.Command + "\n</command>\n<output>\n" +
		strings.TrimSuffix(m.Output, "\n") + "\n</output>"
	if m.Cancelled {
		text += "\nI cancelled it before it finished."
	} else if m.ExitCode != nil && *m.ExitCode != 0 {
		text += fmt.Sprintf("\nIts exit code was %d.", *m.ExitCode)
	}
	if m.Truncated {
		text += "\nOnly the end of the output is shown."
		if m.FullOutputPath != "" {
			text += " All of it is in " + m.FullOutputPath
		}
	}
	return text
}

// supportedContent returns the blocks that the model can take: text that is not blank,
// and images if it sees them.
func (q *preparedRequest) supportedContent(content []loop.Block) (blocks []loop.Block) {
	for _, block := range content {
		switch {
		case block.Type == loop.BlockImage && !q.seesImages():
			blocks = append(blocks, loop.Text(imageOmitted))
		case block.Type == loop.BlockImage, block.Type == loop.BlockText && !isBlank(block.Text):
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// result returns what answered a call. The text is never empty.
func (q *preparedRequest) result(c *call) (text string, images []loop.Block) {
	if c.result == nil {
		return noResult, nil
	}
	var texts []string
	for _, block := range q.supportedContent(c.result.Content) {
		if block.Type == loop.BlockImage {
			images = append(images, block)
		} else {
			texts = append(texts, block.Text)
		}
	}
	if len(texts) == 0 && len(images) > 0 {
		return imageAttached, images
	}
	return cmp.Or(strings.Join(texts, "\n"), noOutput), images
}

func withText(text string, images []loop.Block) []loop.Block {
	return append([]loop.Block{loop.Text(text)}, images...)
}

func dataURL(image loop.Block) string { return "data:" + image.MimeType + ";base64," + image.Data }

// joinUserTurns makes one turn of each run of the user's.
func (q *preparedRequest) joinUserTurns(turns []turn) (joined []turn) {
	for _, t := range turns {
		last := len(joined) - 1
		switch {
		case t.isReply() || last < 0:
		case !joined[last].isReply():
			joined[last].source = q.joinMessages(joined[last].source, t.source)
			joined[last].newTools = t.newTools
			continue
		case t.afterResults && !q.isChat():
			// Here results are the user's too. Chat completions adds this reply itself.
			noted := &loop.Message{Role: loop.RoleAssistant, Content: []loop.Block{loop.Text(acknowledgement)}}
			joined = append(joined, turn{source: noted, position: -len(joined)})
		}
		joined = append(joined, t)
	}
	return joined
}

// joinMessages keeps text in one block, since such templates often take only a string.
func (q *preparedRequest) joinMessages(first, second *loop.Message) *loop.Message {
	content := slices.Clone(q.userContent(first))
	for _, block := range q.userContent(second) {
		last := &content[len(content)-1]
		if last.Type == loop.BlockText && block.Type == loop.BlockText {
			last.Text += "\n\n" + block.Text
		} else {
			content = append(content, block)
		}
	}
	return &loop.Message{Role: loop.RoleUser, Content: content}
}

const (
	maxName         = 64 // of a tool, and of a call id outside chat completions
	maxChatID       = 40
	mistralIDLength = 9
)

// appendCalls appends the calls of a reply. Each gets an id that the API accepts and that no other has, and the same
// transcript always gets the same ids. usedBy holds the ids so far, and the reply that has each.
func (q *preparedRequest) appendCalls(calls []call, reply *loop.Message, ownModel bool, usedBy map[string]*loop.Message) []call {
	// A chat model gets its own ids back as they are, even if it repeats them in
	// later replies: some read the tool's name from them.
	verbatim := ownModel && q.Model.API == APIChat && q.vendor != "mistral"
	isAvailable := func(id string) bool {
		if verbatim {
			return id != "" && usedBy[id] != reply
		}
		return usedBy[id] == nil && q.acceptsID(id)
	}
	for i := range reply.Content {
		block := &reply.Content[i]
		if block.Type != loop.BlockToolCall {
			continue
		}
		id := block.ID
		if !verbatim {
			id, _, _ = strings.Cut(id, "|") // Responses stores call_id|item_id
			id = toName(id)
		}
		for attempt := len(usedBy); !isAvailable(id); attempt++ {
			id = derivedID(block.ID + strconv.Itoa(attempt))
		}
		usedBy[id] = reply
		calls = append(calls, call{block: block, id: id})
	}
	return calls
}

// acceptsID reports whether a name has the length and the form that the server demands of a call's id.
func (q *preparedRequest) acceptsID(id string) bool {
	if q.vendor == "mistral" {
		return len(id) == mistralIDLength && !strings.ContainsAny(id, "_-")
	}
	return id != "" && (q.Model.API != APIChat || len(id) <= maxChatID)
}

// derivedID returns nine letters and digits, which every API accepts.
func derivedID(seed string) string {
	hash := fnv.New64a()
	hash.Write([]byte(seed))
	digits := strconv.FormatUint(hash.Sum64()|1<<63, 36)
	return digits[len(digits)-mistralIDLength:]
}

func isNotNameRune(r rune) bool {
	return !('a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-')
}

// toName makes text fit the pattern that APIs demand of names and ids.
func toName(text string) string {
	name := strings.Map(func(r rune) rune {
		if isNotNameRune(r) {
			return '_'
		}
		return r
	}, text)
	return name[:min(len(name), maxName)]
}
