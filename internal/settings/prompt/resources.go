// Package prompt loads the text that a user writes for the model ahead of time: the system prompt,
// context files such as AGENTS.md, skills and prompt templates.
//
// The agent asks it for the system prompt, and the RPC server asks it to list and expand slash
// commands. Nothing is read until it is needed, and the same files always give the same text, so that
// a provider's prompt cache stays valid. A broken context file, skill or template is skipped with a
// warning.
package prompt

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"tau/internal/settings"
)

// Config says where a session's instructions come from.
type Config struct {
	AgentDir   string
	ProjectDir string // "" unless the project is trusted
	Trusted    bool   // lets .agents/skills load where there is no ProjectDir
	Cwd        string
	Home       string // holds the user's .agents/skills; "" for none
	Settings   *settings.Settings

	SystemPrompt       string   // text or a path
	AppendSystemPrompt []string // texts or paths
	NoContextFiles     bool
	Skills             []string // paths that load even with NoSkills
	NoSkills           bool
	PromptTemplates    []string // paths that load even with NoPromptTemplates
	NoPromptTemplates  bool
	Unattended         bool // nobody is there to answer the model

	// CallSite calls [Handler] where the tools run, to read includes and nested context files.
	CallSite func(ctx context.Context, method string, params, result any) error

	UserTrusts func() bool       // the user trusts the project, so its context files may link elsewhere
	OpenFile   settings.OpenFunc // may forbid reading a file
	Warn       func(string)      // is called once for each file that is skipped
}

// Resources are a session's instructions, skills and templates. Each kind is read on first use and
// then cached. Resources are safe for concurrent use.
type Resources struct {
	config       Config
	contextFiles func() []contextFile
	skills       func() []document
	templates    func() []document
	instructions atomic.Pointer[instructions] // nil until they have been read without error
}

// New returns the resources that config describes. It reads nothing.
func New(config Config) *Resources {
	warn := config.Warn
	var warned sync.Map // a nested file that is left out is tried again at every call in its folder
	config.Warn = func(text string) {
		_, isRepeat := warned.LoadOrStore(text, true)
		if !isRepeat {
			warn(text)
		}
	}
	return &Resources{
		config:       config,
		contextFiles: sync.OnceValue(config.loadContextFiles),
		skills:       sync.OnceValue(config.loadSkills),
		templates:    sync.OnceValue(config.loadTemplates),
	}
}

// A document is the Markdown file of a skill or a prompt template.
type document struct {
	Command
	body     string // of a template; a skill is read again when it is called
	userOnly bool   // a skill that the model is not told of
}

// A Command is a prompt template or a skill, which the user calls by typing a slash and its name.
type Command struct {
	Name        string
	Description string
	Source      string // "prompt" or "skill"
	Origin      Origin
}

// An Origin says where a command's file is, and why it was loaded.
type Origin struct {
	Path    string
	Source  string // "auto" if discovered, "local" if listed in settings, "cli" if given by a flag
	Scope   string // "user", "project" or "temporary"
	BaseDir string // the configuration folder in which it was discovered, or ""
}

const skillPrefix = "skill:"

// ContextFiles returns the paths of the context files in the system prompt.
func (r *Resources) ContextFiles() (paths []string) {
	for _, file := range r.contextFiles() {
		paths = append(paths, file.path)
	}
	return paths
}

// SkillNames returns the names of all skills, including those that Commands hides.
func (r *Resources) SkillNames() (names []string) {
	for _, s := range r.skills() {
		names = append(names, s.bareName())
	}
	return names
}

// Commands lists the templates and then the skills. The setting
// enableSkillCommands hides the skills here, but they can still be called.
func (r *Resources) Commands() (commands []Command) {
	for _, t := range r.templates() {
		commands = append(commands, t.Command)
	}
	if r.config.Settings.EnableSkillCommands {
		for _, s := range r.skills() {
			commands = append(commands, s.Command)
		}
	}
	return commands
}

// Expand replaces "/template arguments" or "/skill:name request" with the text
// it stands for. Any other text, with a slash or not, is returned as it is.
func (r *Resources) Expand(text string) (string, error) {
	call, ok := strings.CutPrefix(text, "/")
	if !ok {
		return text, nil
	}
	name, rest := cutWord(call)
	rest = trimArguments(rest)
	if strings.HasPrefix(name, skillPrefix) {
		for _, s := range r.skills() {
			if s.Name == name {
				return r.config.expandSkill(s, rest)
			}
		}
	}
	for _, t := range r.templates() {
		if t.Name == name {
			return t.expand(rest)
		}
	}
	return text, nil
}

// trimArguments trims the text that follows a command's name. Text that starts on a new line keeps its
// indentation, which matters for pasted code.
func trimArguments(text string) string {
	text = strings.TrimRightFunc(text, unicode.IsSpace)
	lead := len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	if lineEnd := strings.LastIndexByte(text[:lead], '\n'); lineEnd >= 0 {
		return text[lineEnd+1:]
	}
	return text[lead:]
}

// maxFileSize bounds each instruction file, skill and template.
const maxFileSize = 1 << 20

// readText returns a file as valid UTF-8 with LF line ends.
func (c Config) readText(path string) (string, error) {
	data, err := settings.ReadFileWith(c.OpenFile, path, maxFileSize)
	if err != nil {
		return "", err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s: has a NUL byte, so it is not UTF-8 text", path)
	}
	text := strings.TrimPrefix(string(data), settings.ByteOrderMark)
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	return strings.ToValidUTF8(text, "\uFFFD"), nil
}
