package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"tau/internal/secret"
	"tau/internal/text/format"
	"tau/internal/text/rawjson"
	"tau/internal/tools"
	"tau/loop"
)

// maxNameLength is the longest name that all providers take for a tool.
const maxNameLength = 64

// tools returns the listed tools that the model is to see, and an error for those that cannot be offered.
// sendsHeaders says whether the arguments of calls are mirrored into HTTP headers.
func (s *server) tools(sendsHeaders bool) (tools []loop.Tool, leftOut error) {
	uses := map[string]int{}
	var infos []toolInfo
	for _, info := range s.listed {
		callable := info.Execution.TaskSupport != "required" // we do not run tasks
		repeated := slices.ContainsFunc(infos, func(t toolInfo) bool { return t.Name == info.Name })
		if callable && !repeated && !s.entry.hidesTool(info.Name) {
			infos = append(infos, info)
			uses[toWord(info.Name)]++
		}
	}
	for _, info := range infos {
		schema, err := parameters(info.InputSchema)
		if err == nil && sendsHeaders {
			err = checkHeaderKeywords(info.InputSchema)
		}
		if info.Name == "" {
			err = errors.New("it has no name")
		}
		if err != nil {
			leftOut = errors.Join(leftOut, fmt.Errorf("tool %q is left out: %w", info.Name, err))
			continue
		}
		tools = append(tools, loop.Tool{
			Name:        s.pool.toolName(s.name, info.Name, uses[toWord(info.Name)] > 1),
			Description: cmp.Or(strings.TrimSpace(info.Description), info.Title, info.Name),
			Parameters:  schema, // the agent adapts it to the provider
			Run:         remoteTool{s, info}.run,
		})
	}
	return tools, leftOut
}

// parameters returns a tool's input schema, with the "properties" on which some providers insist.
func parameters(schema json.RawMessage) (json.RawMessage, error) {
	if rawjson.IsNull(schema) {
		schema = json.RawMessage("{}")
	}
	var keywords map[string]json.RawMessage
	err := json.Unmarshal(schema, &keywords)
	if kind := rawjson.String(keywords["type"]); err != nil || kind != "" && kind != "object" {
		return nil, errors.New("its inputSchema does not describe an object")
	}
	if !rawjson.IsNull(keywords["properties"]) {
		return schema, nil
	}
	keywords["properties"] = json.RawMessage("{}")
	return json.Marshal(keywords)
}

// toolName returns the name under which the model sees a tool. The name ends in a checksum if it would
// be too long, or could clash with another tool's. It does not depend on which server started first.
func (p *Pool) toolName(server, tool string, shared bool) string {
	own := p.prefixes[server]
	name := own + toWord(tool)
	for other, prefix := range p.prefixes {
		if other != server && len(prefix) >= len(own) && strings.HasPrefix(name, prefix) {
			shared = true
		}
	}
	if !shared && len(name) <= maxNameLength {
		return name
	}
	suffix := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(server+"\x00"+tool)))
	return name[:min(len(name), maxNameLength-len(suffix))] + suffix
}

func isWordRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_'
}

func toWord(name string) string {
	return strings.Map(func(r rune) rune {
		if isWordRune(r) {
			return r
		}
		return '_'
	}, name)
}

// A remoteTool is a tool that a server runs.
type remoteTool struct {
	server *server
	info   toolInfo
}

func (t remoteTool) run(ctx context.Context, call loop.ToolCall) (loop.ToolResult, error) {
	r := request{
		method:     "tools/call",
		params:     params{Name: t.info.Name, Arguments: call.Arguments},
		schema:     t.info.InputSchema,
		onProgress: func(m *message) { call.Progress(t.label(loop.TextResult(progressText(m.Params)))) },
	}
	var answer callResult
	c, err := t.server.connection(ctx)
	if err == nil {
		err = c.call(ctx, r, &answer)
	}
	switch {
	case err == nil:
		return t.label(answer.convert(t.server.pool.options.Secrets)), nil
	case ctx.Err() != nil:
		err = errors.New("the call was aborted")
	case errors.Is(err, context.Canceled):
		err = errClosed
	case c != nil && errors.Is(err, errTimedOut):
		c.warn(err)
	}
	return loop.ToolResult{}, t.server.describe(err)
}

// label adds the names of the server and the tool to a result's details.
func (t remoteTool) label(r loop.ToolResult) loop.ToolResult {
	details := rawjson.Builder(nil).Open().String("server", t.server.name).String("tool", t.info.Name)
	rawjson.Object(r.Details, func(key, value []byte) { details = details.Raw(string(key), value) })
	r.Details = json.RawMessage(details.Close())
	return r
}

func progressText(params []byte) string {
	if text := rawjson.StringAt(params, "message"); text != "" {
		return format.Clip(text, 1<<10)
	}
	text := fmt.Sprint("Progress: ", rawjson.Float(rawjson.Get(params, "progress")))
	if total := rawjson.Float(rawjson.Get(params, "total")); total != 0 {
		text += fmt.Sprint(" of ", total)
	}
	return text
}

// A callResult is the answer to tools/call.
type callResult struct {
	Content           []content       `json:"content"`
	StructuredContent json.RawMessage `json:"structuredContent"`
	IsError           bool            `json:"isError"`
}

// A content is one block of a result, or the resource inside one.
type content struct {
	Type     string   `json:"type"`
	Text     string   `json:"text"`
	Data     string   `json:"data"`
	Blob     string   `json:"blob"`
	MimeType string   `json:"mimeType"`
	URI      string   `json:"uri"`
	Name     string   `json:"name"`
	Resource *content `json:"resource"`
}

// convert turns the answer into a tool result. The blocks keep their order unless the text is too
// long; then the text is joined and cut, and the images follow it.
func (r *callResult) convert(secrets *secret.Set) loop.ToolResult {
	var blocks []loop.Block
	var texts []string
	for _, c := range r.Content {
		block := c.block()
		if block.Text != "" {
			texts = append(texts, block.Text)
		}
		if block.Text != "" || block.Type == loop.BlockImage {
			blocks = append(blocks, block)
		}
	}
	// Most servers repeat structured content as text, so it is used only if there is no text.
	if texts == nil && !rawjson.IsNull(r.StructuredContent) {
		texts = []string{string(r.StructuredContent)}
		blocks = append(blocks, loop.Text(texts[0]))
	}
	if blocks == nil && r.IsError {
		blocks = []loop.Block{loop.Text("The tool failed, and gave no reason.")}
	} else if blocks == nil {
		blocks = []loop.Block{loop.Text("(no output)")}
	}
	result := tools.Config{Secrets: secrets}.Limited(strings.Join(texts, "\n"))
	if result.Details == nil {
		result.Content = blocks
	} else {
		images := slices.DeleteFunc(blocks, func(b loop.Block) bool { return b.Type == loop.BlockText })
		result.Content = append(result.Content, images...)
	}
	result.IsError = r.IsError
	return result
}

// block converts one piece of content. What a model cannot be shown is replaced by a short
// description.
func (c *content) block() loop.Block {
	inner := c.Resource
	switch {
	case c.Type == "text":
		return loop.Text(c.Text)
	case c.Type == "image":
		return image(c.Data)
	case c.Type == "resource_link":
		return loop.Text(fmt.Sprintf("[A link to %s: %s]", cmp.Or(c.Name, "a resource"), c.URI))
	case inner == nil:
		return loop.Text(fmt.Sprintf("[Content of type %s was left out.]", cmp.Or(c.MimeType, c.Type, "unknown")))
	case inner.Blob == "":
		return loop.Text(inner.Text)
	case strings.HasPrefix(inner.MimeType, "image/"):
		return image(inner.Blob)
	default:
		return loop.Text(fmt.Sprintf("[The binary resource %s was left out.]", inner.URI))
	}
}

// image converts an image by what its data is, whatever its MIME type says. An image that a provider
// rejects would stay in the history and make every later request fail.
func image(encoded string) loop.Block {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || tools.ImageType(data) == "" {
		return loop.Text("[An image was left out: it is not a PNG, JPEG, GIF or WebP in base64.]")
	}
	block, err := tools.Image(data)
	if err != nil {
		return loop.Text(fmt.Sprintf("[An image was left out: %v.]", err))
	}
	return block
}
