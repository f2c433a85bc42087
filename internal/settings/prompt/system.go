package prompt

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/sys/fsutil"
	"tau/loop"
)

// A System is a system prompt in two parts, so that agents in different checkouts, worktrees and
// sandboxes can read the first part from one entry of the provider's prompt cache.
type System struct {
	Shared string // instructions, context files and skills; it must hold no path or other detail of this run
	Place  string // where and how the run takes place, with the paths of the files that Shared came from
}

// SystemAt returns the system prompt for a session with these tools. If the tools run in a sandbox or
// on another host, place describes it and replaces the line that names the working directory.
// Otherwise place is "".
func (r *Resources) SystemAt(place string, tools []loop.Tool) (System, error) {
	custom, err := r.loadInstructions()
	if err != nil {
		return System{}, err
	}
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	context, contextPaths := contextSections(r.contextFiles())
	var skills []document
	if slices.Contains(names, "read") || slices.Contains(names, "bash") { // the model needs one of them to open a skill
		skills = r.skills()
	}
	skillList, skillPaths := skillSections(skills)
	shared := slices.Concat([]string{cmp.Or(custom.replacement, defaultPrompt(names))}, custom.additions, []string{context, skillList})
	unattended := ""
	if r.config.Unattended {
		unattended = "Nobody can answer questions, so decide for yourself."
	}
	return System{
		Shared: paragraphs(shared...),
		Place:  paragraphs(contextPaths, skillPaths, unattended, cmp.Or(place, "Working directory: "+r.config.Cwd)),
	}, nil
}

func paragraphs(texts ...string) string { return strings.Join(withoutEmpty(texts), "\n\n") }

func withoutEmpty(texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
}

// defaultPrompt depends only on the main built-in tools, so it stays the same when another tool arrives later.
func defaultPrompt(tools []string) string {
	lines := []string{"You are tau, a coding agent working in the user's project."}
	if len(tools) == 0 {
		return lines[0] + " You have no tools to work with now, so answer from what the user shows you. Be brief."
	}
	lines = append(lines, "")
	advise := func(tool, advice string) {
		if slices.Contains(tools, tool) {
			lines = append(lines, "- "+advice)
		}
	}
	advise("read", "Look at the code with read before you change it or explain it.")
	advise("edit", "Change existing files with edit. Put all the changes to one file in one call, "+
		"each matching a short, unique piece of the file as it is now.")
	advise("write", "Keep write for new files and full rewrites.")
	advise("bash", "Use bash to build and test what you changed. Commands get no input, so run nothing interactive.")
	lines = append(lines,
		"- Finish the task you were given, in the style of the code around it, and leave the rest alone.",
		"- End with a short account of what you did, with file paths. Say so if something failed or was not checked.",
	)
	return strings.Join(lines, "\n")
}

// instructions are the user's own system prompt, and additions to either one.
type instructions struct {
	replacement string
	additions   []string
}

// loadInstructions reads the user's system prompt and its additions. A failure is not cached, so the
// user can fix the file and try again.
func (r *Resources) loadInstructions() (*instructions, error) {
	if loaded := r.instructions.Load(); loaded != nil {
		return loaded, nil
	}
	replacement, err := r.config.instructionTexts("SYSTEM.md", r.config.SystemPrompt)
	if err != nil {
		return nil, fmt.Errorf("system prompt: %w", err)
	}
	additions, err := r.config.instructionTexts("APPEND_SYSTEM.md", r.config.AppendSystemPrompt...)
	if err != nil {
		return nil, fmt.Errorf("addition to the system prompt: %w", err)
	}
	r.instructions.CompareAndSwap(nil, &instructions{strings.Join(replacement, ""), additions})
	return r.instructions.Load(), nil
}

// instructionTexts returns the texts that flags give, each either directly or as the path of a file.
// Without flags it reads the file called name from the project's folder, or else from the user's.
func (c Config) instructionTexts(name string, flags ...string) ([]string, error) {
	sources := withoutEmpty(flags)
	for _, dir := range []string{c.ProjectDir, c.AgentDir} {
		if path := filepath.Join(dir, name); len(sources) == 0 && dir != "" && isFile(path) {
			sources = []string{path}
		}
	}
	for i, text := range sources {
		if path := fsutil.UserHome().Abs(c.Cwd, text); isFile(path) {
			content, err := c.readText(path)
			if err != nil {
				return nil, err
			}
			text = content
		}
		sources[i] = strings.TrimSpace(text)
	}
	return sources, nil
}

// isFile reports whether path exists and is not a folder. That includes pipes and devices, so that
// readText can report them.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
