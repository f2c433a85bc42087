package prompt

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/sys/fsutil"
	"tau/internal/text/markdown"
	"tau/loop"
)

// This file loads the context files of subfolders, and the files that a context file includes with
// @path. The model can write both kinds, so they are read where the tools run. That way they cannot
// show it anything that its tools could not read.

// These bound the includes of one context file.
const (
	maxIncludeDepth = 5
	maxIncludeBytes = 1 << 20
	maxMentions     = 200 // of @words that are looked up
)

// Method is the name of [Handler] among the handlers of the tools' process.
const Method = "contextFile"

// A siteRequest has either a tool call, whose nested context files are wanted, or a file to read. The
// paths in it and in its answer are relative to the working directory, which may differ at the site.
type siteRequest struct {
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Path      string          `json:"path,omitempty"`
}

type siteAnswer struct {
	Nested   []string `json:"nested,omitempty"`
	Text     string   `json:"text,omitempty"`
	RealPath string   `json:"realPath,omitempty"`
}

// Handler returns the function that answers [Config.CallSite] where the tools run. pathOf returns the
// absolute path that a call opens, or "".
func Handler(pathOf func(cwd, tool string, arguments []byte) string) func(context.Context, string, json.RawMessage) (any, error) {
	return func(_ context.Context, cwd string, params json.RawMessage) (any, error) {
		var request siteRequest
		if err := json.Unmarshal(params, &request); err != nil {
			return nil, err
		}
		if request.Tool != "" {
			return siteAnswer{Nested: nestedFiles(cwd, pathOf(cwd, request.Tool, request.Arguments))}, nil
		}
		path := filepath.Join(cwd, request.Path)
		if !isFile(path) {
			return siteAnswer{}, nil // an @word may be a person or a package
		}
		text, err := Config{OpenFile: os.OpenFile}.readText(path)
		return siteAnswer{Text: text, RealPath: relativeTo(fsutil.RealPath(cwd), fsutil.RealPath(path))}, err
	}
}

func relativeTo(dir, path string) string {
	relative, _ := filepath.Rel(dir, path) // both are absolute
	return relative
}

// nestedFiles returns the context files of the folders between cwd and path, the outermost first. It
// leaves out path itself, which the model is reading or writing anyway.
func nestedFiles(cwd, path string) (found []string) {
	for _, dir := range slices.Backward(fsutil.Ancestors(path)) {
		if dir == cwd || !fsutil.Contains(cwd, dir) || !fsutil.IsDir(dir) {
			continue
		}
		for _, candidates := range contextPaths(dir) {
			if i := slices.IndexFunc(candidates, isFile); i >= 0 && candidates[i] != path {
				found = append(found, relativeTo(cwd, candidates[i]))
			}
		}
	}
	return found
}

// NestedInstructions returns a text for each context file in the subfolders that a call of a built-in
// tool has touched. It passes the first line of each text to isNew, and skips the file if that returns false.
func (r *Resources) NestedInstructions(ctx context.Context, call loop.ToolCall, isNew func(heading string) bool) (texts []string) {
	c := r.config
	if c.NoContextFiles || c.CallSite == nil {
		return nil
	}
	var answer siteAnswer
	_ = c.CallSite(ctx, Method, siteRequest{Tool: call.Name, Arguments: call.Arguments}, &answer) // the next call tries again
	for _, relative := range answer.Nested {
		heading := fmt.Sprintf("Follow %q when you work in its folder. It outranks the instructions of the folders above.\n", relative)
		if !isNew(heading) {
			continue
		}
		loader := includeLoader{Config: c, loaded: slices.Clone(r.contextFiles())}
		loader.load(ctx, filepath.Join(c.Cwd, relative), c.Cwd, 0)
		text := heading
		for _, file := range loader.loaded[len(r.contextFiles()):] {
			text += fmt.Sprintf("\n<instructions path=%q>\n%s\n</instructions>", relativeTo(c.Cwd, file.path), file.text)
		}
		if text != heading {
			texts = append(texts, text)
		}
	}
	return texts
}

// An includeLoader collects context files, each followed by the files that it includes.
type includeLoader struct {
	Config
	loaded []contextFile

	mentions, bytes int // used so far by the includes of the current context file
}

// add appends a file, unless it is empty or a copy of an earlier one, and then the files that it
// includes. owner is the folder of the context file that led to it, which decides what it may include.
func (l *includeLoader) add(ctx context.Context, file contextFile, owner string, depth int) {
	if file.text == "" || slices.ContainsFunc(l.loaded, func(other contextFile) bool { return other.text == file.text }) {
		return
	}
	l.loaded = append(l.loaded, file)
	if depth == 0 {
		l.mentions = 0
		l.bytes = 0
	}
	for _, mention := range mentions(file.text) {
		l.mentions++
		if l.mentions > maxMentions {
			l.Warn(fmt.Sprintf("%s: only the first %d words that start with @ are looked up as files", file.path, maxMentions))
			return
		}
		l.load(ctx, fsutil.HomeDir(l.Home).Abs(filepath.Dir(file.path), mention), owner, depth+1)
	}
}

// load reads a file and adds it. It warns of one that exists but may not be loaded.
func (l *includeLoader) load(ctx context.Context, path, owner string, depth int) {
	text, real, err := l.read(ctx, path, owner)
	switch {
	case err != nil || text == "":
	case depth > maxIncludeDepth:
		err = fmt.Errorf("%s is more than %d includes deep", path, maxIncludeDepth)
	case l.bytes+len(text) > maxIncludeBytes:
		err = fmt.Errorf("%s takes the includes past the limit of %d MiB", path, maxIncludeBytes>>20)
	default:
		err = l.checkTarget(owner, real)
	}
	if err != nil {
		l.Warn("context file left out: " + err.Error())
		return
	}
	l.bytes += len(text)
	if fsutil.Contains(fsutil.RealPath(cmp.Or(l.repositoryOf(l.Cwd), l.Cwd)), real) {
		owner = l.Cwd // a project's file gains no rights by being included from the user's
	}
	l.add(ctx, contextFile{path, strings.TrimSpace(text)}, owner, depth)
}

// read returns a file's text and its path with links resolved, or no text if there is no such file.
// The user's own context file may include others from the agent directory, which a sandbox hides.
func (l *includeLoader) read(ctx context.Context, path, owner string) (text, real string, err error) {
	if owner == l.AgentDir && fsutil.Contains(l.AgentDir, path) && isFile(path) {
		text, err = l.readText(path)
		return text, fsutil.RealPath(path), err
	}
	var answer siteAnswer
	err = l.CallSite(ctx, Method, siteRequest{Path: relativeTo(l.Cwd, path)}, &answer)
	return answer.Text, filepath.Join(fsutil.RealPath(l.Cwd), answer.RealPath), err
}

// mentions returns the paths that follow an @ at the start of a word. As in Claude Code, those in a
// code span or a code block do not count.
func mentions(text string) (paths []string) {
	if !strings.Contains(text, "@") {
		return nil
	}
	// Paths such as @pkg/__init__.py and @~/notes.md must not be parsed as emphasis.
	text = strings.NewReplacer(`\_`, `\_`, "_", `\_`, "@~", `@\~`).Replace(text)
	prose := string(appendProse(nil, markdown.Parse(text)))

	const escapedSpace = "\x00" // readText lets no NUL through
	for word := range strings.FieldsSeq(strings.ReplaceAll(prose, `\ `, escapedSpace)) {
		path, isMention := strings.CutPrefix(strings.TrimLeft(word, `("'`), "@")
		path = strings.TrimRight(path, `.,;:!?)"'`)
		if isMention && path != "" {
			paths = append(paths, strings.ReplaceAll(path, escapedSpace, " "))
		}
	}
	return paths
}

// appendProse appends the text of n that is not code, with line breaks in place of the markup.
// A space would join two words if the first ended in a backslash.
func appendProse(prose []byte, n *markdown.Node) []byte {
	if n.Kind == markdown.Text {
		return append(prose, n.Text...)
	}
	prose = append(prose, '\n')
	for _, child := range n.Children {
		prose = appendProse(prose, child)
	}
	return append(prose, '\n')
}
