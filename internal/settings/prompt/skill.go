package prompt

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/settings"
)

const (
	skillFile      = "SKILL.md"
	maxDescription = 1024 // characters, as the Agent Skills format has it
)

// bareName returns the name without the prefix of a skill's command.
func (d document) bareName() string { return strings.TrimPrefix(d.Name, skillPrefix) }

func (c Config) loadSkills() []document {
	k := documentKind{
		noun: "skill", folder: "skills", pick: findSkills, load: loadSkill,
		fromFlags: c.Skills, disabled: c.NoSkills, fromSettings: c.Settings.Skills,
	}
	if c.Trusted || c.ProjectDir != "" {
		k.projectShared = settings.ProjectSkillDirs(c.Cwd)
	}
	if c.Home != "" {
		k.userShared = []string{filepath.Join(c.Home, settings.SharedSkills)}
	}
	return c.discover(k)
}

// findSkills does not search below a folder that has a SKILL.md, because everything else there belongs
// to that skill. Other Markdown files count as skills only directly in the root.
func findSkills(root Origin, dir string, files, folders []string) (load, search []string) {
	if path := filepath.Join(dir, skillFile); slices.Contains(files, path) {
		return []string{path}, nil
	}
	if dir == root.Path {
		isReadme := func(path string) bool { return strings.EqualFold(filepath.Base(path), "README.md") }
		return slices.DeleteFunc(files, isReadme), folders
	}
	return nil, folders
}

func loadSkill(origin Origin, fields map[string]string, _ string) (document, error) {
	declared := filepath.Base(origin.Path) == skillFile
	name := strings.TrimSuffix(filepath.Base(origin.Path), ".md")
	if declared {
		name = filepath.Base(filepath.Dir(origin.Path))
	}
	name = skillPrefix + commandName(cmp.Or(fields["name"], name))
	switch {
	case fields["description"] != "":
		command := Command{Name: name, Description: fields["description"], Source: "skill", Origin: origin}
		return document{Command: command, userOnly: strings.EqualFold(fields["disable-model-invocation"], "true")}, nil
	case declared || len(fields) > 0 || origin.Source == "cli":
		return document{}, fmt.Errorf("%s: its front matter has no description", origin.Path)
	}
	return document{}, nil // an ordinary Markdown file, not a skill
}

// expandSkill returns the prompt for a call of the skill. It reads the file again, to see any edits.
// Pi's clients recognize the <skill> tag and show it collapsed.
func (c Config) expandSkill(skill document, request string) (string, error) {
	path := skill.Origin.Path
	_, body, err := c.readDocument(path)
	if err != nil {
		return "", fmt.Errorf("skill %s: %w", skill.bareName(), err)
	}
	text := fmt.Sprintf("<skill name=%q location=%q>\nPaths in this skill start at %s.\n\n%s\n</skill>\n\n%s",
		skill.bareName(), path, filepath.Dir(path), body, request)
	return strings.TrimSpace(text), nil
}

// skillSections returns the skills' descriptions for the shared part of the system prompt, and their paths
// for the other part.
func skillSections(skills []document) (descriptions, paths string) {
	var list, files strings.Builder
	for _, s := range skills {
		if !s.userOnly {
			fmt.Fprintf(&list, "\n- %s: %s", s.bareName(), shorten(strings.Join(strings.Fields(s.Description), " "), maxDescription))
			fmt.Fprintf(&files, "\n- %s: %s", s.bareName(), s.Origin.Path)
		}
	}
	if list.Len() == 0 {
		return "", ""
	}
	const introduction = "Skills are instructions for particular tasks. When one fits, first read its file, " +
		"which is listed below; paths in it start at that file's folder."
	return introduction + list.String(), "The skills' files:" + files.String()
}

// commandName makes a name one word, so that it can be typed after a slash.
func commandName(name string) string { return strings.Join(strings.Fields(name), "-") }

// shorten keeps the first limit characters of text. The limits on descriptions count characters, not
// bytes.
func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return text
}
