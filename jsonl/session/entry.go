package session

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// A Type says what kind of entry an [Entry] is. Files may hold others.
type Type string

// The kinds of entry, with the fields of [Entry] that each uses.
const (
	TypeMessage       Type = "message"               // Message, Origin, Prompt
	TypeModelChange   Type = "model_change"          // Provider, Model, Temporary
	TypeThinkingLevel Type = "thinking_level_change" // ThinkingLevel
	TypeCompaction    Type = "compaction"            // Summary, FirstKeptEntryID, TokensBefore, Details, Usage, FromHook
	TypeBranchSummary Type = "branch_summary"        // Summary, FromID, Details, Usage, FromHook
	TypeCustom        Type = "custom"                // CustomType, Data
	TypeCustomMessage Type = "custom_message"        // CustomType, Content, Display, Details
	TypeLabel         Type = "label"                 // TargetID, Label ("" clears it)
	TypeSessionInfo   Type = "session_info"          // Name
	TypeContextEdit   Type = "context_edit"          // TargetID, Content (nil drops the target from the context)
	TypeUsage         Type = "usage"                 // Kind, Provider, Model, Usage
)

// oldCompaction is the custom type of a Python Tau compaction with no boundary.
// Its data has the summary and the ids of the entries that it replaces.
const oldCompaction = "tau.compaction"

// An Entry is one node of a session's tree; its Type decides which fields apply.
type Entry struct {
	Type      Type
	ID        string
	ParentID  string // "" at a root
	Timestamp time.Time

	Message *loop.Message
	Origin  string // an opaque key that lets --once and the inbox recognize a saved message
	// Prompt is set on a reply whose request had a new system prompt or new tools. It holds what
	// its writer needs to start later requests the same way, which keeps the provider's cache.
	Prompt json.RawMessage

	Provider      string
	Model         string
	Temporary     bool // the model is for the rest of one run, and is not the session's choice
	ThinkingLevel string
	Kind          string
	Usage         *loop.Usage

	Summary          string
	FirstKeptEntryID string // Append turns "" into the entry's own id, which keeps nothing
	TokensBefore     int
	FromID           string
	FromHook         bool
	Details          json.RawMessage

	CustomType string
	Data       json.RawMessage
	Content    []loop.Block
	Display    bool

	TargetID string
	Label    string
	Name     string
}

// AsMessage returns the message that e adds to a conversation, or nil. Pi's
// stored system prompts are not part of one.
func (e *Entry) AsMessage() *loop.Message {
	stamp := max(0, e.Timestamp.UnixMilli())
	switch {
	case e.Type == TypeMessage && e.Message != nil && e.Message.Role != "system":
		return e.Message
	case e.Type == TypeCustomMessage:
		return &loop.Message{Role: loop.RoleCustom, Timestamp: stamp,
			CustomType: e.CustomType, Content: e.Content, Display: e.Display, Details: e.Details}
	case e.Type == TypeBranchSummary && e.Summary != "":
		return &loop.Message{Role: loop.RoleBranchSummary, Timestamp: stamp, Summary: e.Summary, FromID: e.FromID}
	case e.Type == TypeCompaction:
		return &loop.Message{Role: loop.RoleCompactionSummary, Timestamp: stamp,
			Summary: e.Summary, TokensBefore: e.TokensBefore}
	case e.isOldCompaction():
		summary := rawjson.StringAt(e.Data, "summary")
		return &loop.Message{Role: loop.RoleCompactionSummary, Timestamp: stamp, Summary: summary}
	}
	return nil
}

func (e *Entry) isOldCompaction() bool { return e.Type == TypeCustom && e.CustomType == oldCompaction }

func (e *Entry) appendJSON(dst []byte) ([]byte, error) {
	out := openEntry(dst, string(e.Type), e.ID, e.ParentID).String("timestamp", formatTime(e.Timestamp))
	switch e.Type {
	case TypeMessage:
		if e.Message == nil || e.Message.Role == "" {
			return nil, errNoMessage
		}
		out = e.Message.AppendJSON(out.Key("message"))
		out = out.OptString("origin", e.Origin).OptRaw("prompt", e.Prompt)
	case TypeModelChange:
		out = out.String("provider", e.Provider).String("modelId", e.Model)
		if e.Temporary {
			out = out.Bool("temporary", true)
		}
	case TypeThinkingLevel:
		out = out.String("thinkingLevel", e.ThinkingLevel)
	case TypeCompaction:
		out = out.String("summary", e.Summary).String("firstKeptEntryId", cmp.Or(e.FirstKeptEntryID, e.ID)).
			Int("tokensBefore", e.TokensBefore).OptRaw("details", e.Details).Bool("fromHook", e.FromHook)
	case TypeBranchSummary:
		out = out.String("fromId", cmp.Or(e.FromID, "root")).String("summary", e.Summary).
			OptRaw("details", e.Details).Bool("fromHook", e.FromHook)
	case TypeCustom:
		out = out.String("customType", e.CustomType).OptRaw("data", e.Data)
	case TypeCustomMessage:
		out = e.appendContent(out.String("customType", e.CustomType)).
			Bool("display", e.Display).OptRaw("details", e.Details)
	case TypeLabel:
		out = out.String("targetId", e.TargetID).OptString("label", e.Label)
	case TypeSessionInfo:
		out = out.String("name", e.Name)
	case TypeContextEdit:
		out = out.String("targetId", e.TargetID)
		if e.Content == nil {
			out = out.Raw("replacement", nil)
		} else {
			out = e.appendContent(out.Key("replacement").Open()).Close()
		}
	case TypeUsage:
		if e.Usage == nil {
			return nil, errors.New("the entry has no usage")
		}
		out = out.String("kind", e.Kind).String("provider", e.Provider).String("model", e.Model)
	default:
		return nil, errors.New("there is no such type of entry")
	}
	if e.Usage != nil {
		out = e.Usage.AppendJSON(out.Key("usage"))
	}
	return out.Close(), nil
}

// openEntry starts an entry with its fields in the order that is quick to scan.
func openEntry(dst []byte, kind, id, parent string) rawjson.Builder {
	return rawjson.Builder(dst).Open().String("type", kind).String("id", id).NullString("parentId", parent)
}

func (e *Entry) appendContent(out rawjson.Builder) rawjson.Builder {
	return rawjson.AppendArray(out.Key("content"), e.Content, loop.Block.AppendJSON)
}

var errNoMessage = errors.New("the entry has no message with a role")

// decodeEntry decodes a line of valid JSON. Entries of unknown types may use
// the known field names in other ways, so they never fail.
func decodeEntry(line []byte) (*Entry, error) {
	e := new(Entry)
	var message, content, replacement []byte
	_ = rawjson.Object(line, func(key, value []byte) { // the line is valid
		switch string(key) {
		case "type":
			e.Type = Type(rawjson.String(value))
		case "provider":
			e.Provider = rawjson.String(value)
		case "modelId", "model":
			e.Model = rawjson.String(value)
		case "thinkingLevel":
			e.ThinkingLevel = rawjson.String(value)
		case "origin":
			e.Origin = rawjson.String(value)
		case "kind":
			e.Kind = rawjson.String(value)
		case "summary":
			e.Summary = rawjson.String(value)
		case "firstKeptEntryId":
			e.FirstKeptEntryID = rawjson.String(value)
		case "fromId":
			e.FromID = rawjson.String(value)
		case "customType":
			e.CustomType = rawjson.String(value)
		case "targetId":
			e.TargetID = rawjson.String(value)
		case "label":
			e.Label = rawjson.String(value)
		case "name":
			e.Name = rawjson.String(value)
		case "timestamp":
			e.Timestamp = parseTime(value)
		case "message":
			message = value
		case "content":
			content = value
		case "replacement":
			replacement = value
		case "usage":
			e.Usage = decodeUsage(value)
		case "tokensBefore":
			e.TokensBefore = rawjson.Int(value)
		case "fromHook":
			e.FromHook = rawjson.Bool(value)
		case "temporary":
			e.Temporary = rawjson.Bool(value)
		case "display":
			e.Display = rawjson.Bool(value)
		case "prompt":
			e.Prompt = bytes.Clone(value)
		case "details":
			e.Details = bytes.Clone(value)
		case "data":
			e.Data = bytes.Clone(value)
		}
	})
	var err error
	switch {
	case e.Type == TypeMessage:
		e.Message = new(loop.Message)
		err = e.Message.UnmarshalJSON(message)
		if err == nil && e.Message.Role == "" {
			err = errNoMessage
		}
	case e.Type == TypeCustomMessage:
		e.Content, err = decodeContent(content)
	case e.Type == TypeContextEdit && !rawjson.IsNull(replacement):
		e.Content, err = decodeContent(rawjson.Get(replacement, "content"))
	}
	return e, err
}

// decodeContent reads a string or an array of blocks. The result is never nil.
func decodeContent(value []byte) ([]loop.Block, error) {
	var m loop.Message
	err := m.UnmarshalJSON(rawjson.Builder(nil).Open().Raw("content", value).Close())
	return append([]loop.Block{}, m.Content...), err
}

// decodeUsage returns nil for anything but a usage object.
func decodeUsage(value []byte) *loop.Usage {
	usage := new(loop.Usage)
	err := usage.UnmarshalJSON(value)
	if err != nil || rawjson.IsNull(value) {
		return nil
	}
	return usage
}
