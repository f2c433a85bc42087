package export

import (
	"cmp"
	"slices"
	"strings"

	"tau/internal/sessions"
	"tau/internal/text/diff"
	"tau/internal/text/format"
	"tau/loop"
)

// A part is one piece of what an entry shows. What is shown is decided here and in card.go,
// and each format only knows how to write each kind of part.
type part struct {
	text     string
	title    string
	target   string // the id of an entry
	language string
	lines    []diff.Line
	card     *card
	parts    []part
	kind     partKind
	open     bool
	numbered bool // the lines' numbers are the file's
}

type partKind uint8

const (
	partProse   partKind = iota // text, as Markdown
	partLines                   // text, as Markdown whose line breaks count
	partTyped                   // text that must stay as it is; as Markdown it would lose characters, as in __init__.py
	partCode                    // text, language
	partOutput                  // text, which may have colours
	partDiff                    // lines, numbered, language, and the text to copy
	partImage                   // its data in base64 as text, and its media type as language
	partNote                    // text
	partLink                    // a note with a title, whose text leads to target
	partFailure                 // text
	partCard                    // card
	partAside                   // parts, folded under title and the start of text unless open is set
)

// appendText adds a part for some text, unless that is blank.
func appendText(parts []part, kind partKind, language, text string) []part {
	if strings.TrimSpace(text) == "" {
		return parts
	}
	return append(parts, part{kind: kind, language: language, text: text})
}

// aside folds a text of the given kind under a title.
func aside(title string, kind partKind, text string) part {
	return part{kind: partAside, title: title, text: text, parts: appendText(nil, kind, "", text)}
}

func imagePart(block loop.Block) part {
	return part{kind: partImage, text: block.Data, language: block.MimeType}
}

// speaker returns the name to put above an entry, or "" if it needs none.
func (it *item) speaker() string {
	switch it.Role {
	case loop.RoleUser, loop.RoleBashExecution:
		return "User"
	case loop.RoleAssistant:
		return "Assistant"
	case loop.RoleBranchSummary:
		return "Back from another branch"
	case loop.RoleCompactionSummary:
		if it.TokensBefore > 0 {
			return "Compacted from " + format.Rounded(it.TokensBefore) + " tokens"
		}
		return "Compacted"
	}
	return ""
}

// partsOf returns what an entry shows. It does not use the session, so it may be called in parallel.
func (l *layout) partsOf(it *item) []part {
	switch it.Role {
	case roleNote:
		return appendText(nil, partNote, "", it.Summary)
	case loop.RoleToolResult:
		return []part{{kind: partCard, card: resultCard(it)}}
	case loop.RoleBashExecution:
		return []part{{kind: partCard, card: shellCard(it)}}
	case loop.RoleCompactionSummary, loop.RoleBranchSummary:
		return append(slices.Clip(l.compactions[it.id]), aside("Summary", partProse, it.Summary))
	case loop.RoleUser:
		return l.content(it, partTyped)
	case loop.RoleAssistant:
		return append(l.content(it, partProse), stopReason(it)...)
	}
	title, kind := cmp.Or(it.CustomType, string(it.Role)), partLines
	switch {
	case it.Role == roleSystem:
		title, kind = "System prompt", partTyped
	case it.Role == roleUnsent:
		title, kind = "Queued, but never sent", partTyped
	case it.CustomType == sessions.TypeRemark:
		title = "tau told the model"
	}
	return []part{{kind: partAside, title: title, text: it.Text(), open: it.Display, parts: l.content(it, kind)}}
}

// content returns the blocks of a message, with its text as parts of the given kind.
func (l *layout) content(it *item, textKind partKind) (parts []part) {
	for i, block := range it.Content {
		switch {
		case block.Type == loop.BlockToolCall:
			parts = append(parts, part{kind: partCard, card: callCard(it, i, l.cwd)})
		case block.Type == loop.BlockImage:
			parts = append(parts, imagePart(block))
		case block.Redacted:
			parts = appendText(parts, partNote, "", "The provider withheld this thinking.")
		case strings.TrimSpace(block.Text) == "":
		case block.Type == loop.BlockThinking:
			parts = append(parts, aside("Thinking", partLines, block.Text))
		case it.Role == loop.RoleUser:
			attached, rest := cutAttachments(block.Text)
			parts = appendText(append(parts, attached...), textKind, "", rest)
		default:
			parts = appendText(parts, textKind, "", block.Text)
		}
	}
	return parts
}

// stopReason says why a reply ended early, if it did.
func stopReason(reply *item) []part {
	switch reply.StopReason {
	case loop.StopError:
		return []part{{kind: partFailure, text: "Error: " + cmp.Or(reply.ErrorMessage, "the request failed")}}
	case loop.StopAborted:
		return []part{{kind: partNote, text: "Stopped before the reply was complete."}}
	case loop.StopLength:
		return []part{{kind: partFailure, text: "Cut off at the output limit."}}
	}
	return nil
}

// cutAttachments takes the <file> and <skill> elements that a frontend puts
// before a prompt. Their cards hold them whole, tags included.
func cutAttachments(text string) (cards []part, rest string) {
	for {
		tag, after, _ := strings.Cut(text[:min(len(text), 512)], ` name="`)
		if tag != "<file" && tag != "<skill" {
			return cards, text
		}
		closer := "</" + tag[1:] + ">"
		_, rest, isClosed := strings.Cut(text, closer+"\n")
		if !isClosed && !strings.HasSuffix(text, closer) {
			return cards, text
		}
		name, _, _ := strings.Cut(after, `"`)
		c := &card{name: tag[1:], subject: name}
		c.add(partCode, name, strings.TrimSuffix(text, rest))
		cards = append(cards, part{kind: partCard, card: c})
		text = strings.TrimLeft(rest, "\n")
	}
}
