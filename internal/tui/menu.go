package tui

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/tui/editor"
)

// maxFiles bounds the search for @paths.
const maxFiles = 50_000

// A menu is the completions of the word at the cursor. An item's Value replaces that word.
type menu struct {
	editor.List
	chosen bool // the user moved the selection, so Enter takes it

	commands []editor.Item // the agent's
	files    []editor.Item // the project's
	indexed  bool          // files is up to date, or about to be
}

func (m *menu) close() {
	m.List = editor.List{}
	m.chosen = false
}

// forgetFiles is for when files may have been made or removed.
func (m *menu) forgetFiles() { m.indexed = false }

// menuKey reports whether the menu took the key.
func (a *app) menuKey(key editor.Key) bool {
	item, open := a.menu.Current()
	switch {
	case key.Name == "tab" && !open:
		a.complete(true)
		if len(a.menu.Items) == 1 {
			a.accept(a.menu.Items[0])
		}
	case !open:
		return false
	case key.Name == "tab":
		a.accept(item)
	case key.Name == "enter" && (a.menu.chosen || a.isPartOfMention(item)):
		isCommand := slices.Contains(a.commandItems(), item)
		a.accept(item)
		return !isCommand // which runs at once
	case key.Name == "esc":
		a.menu.close()
	default:
		moved := a.menu.Handle(key)
		if moved {
			a.menu.chosen = true
		}
		return moved
	}
	return true
}

// isPartOfMention reports whether the word at the cursor is an unfinished @path
// to item. A loose match is not, so that Enter sends "thanks @bob" as it is.
func (a *app) isPartOfMention(item editor.Item) bool {
	word, _ := a.input.Word()
	typed, ok := strings.CutPrefix(word, "@")
	if !ok || typed == "" || strings.HasSuffix(typed, "/") {
		return false
	}
	return strings.TrimSuffix(item.Label, "/") != typed && strings.Contains(item.Label, typed)
}

func (a *app) accept(item editor.Item) {
	a.input.ReplaceWord(item.Value)
	a.complete(false)
}

// suggest follows typing. Other keys close the menu, or Up could not pass a
// /command in the history.
func (a *app) suggest(key editor.Key) {
	if key.Name != "" && key.Name != "backspace" {
		a.menu.close()
		return
	}
	if word, first := a.input.Word(); first && word == key.Text && strings.HasPrefix(word, "/") {
		a.loadCommands(a.updateMenu)
	}
	a.complete(false)
}

// updateMenu takes in candidates that came late.
func (a *app) updateMenu() {
	if !a.menu.chosen {
		a.complete(false)
	}
}

// complete fills the menu. Only when asked with Tab does a bare word count as a path.
func (a *app) complete(asked bool) {
	a.menu.close()
	word, first := a.input.Word()
	switch {
	case first && strings.HasPrefix(word, "/") && strings.Count(word, "/") == 1:
		a.menu.Items = editor.Filter(a.commandItems(), word)
	case strings.HasPrefix(word, "@"):
		a.menu.Items = a.mentionItems(word[1:])
	case asked && word != "":
		a.menu.Items = a.folderItems("", word)
	}
}

// mentionItems returns the paths that start with typed, and then the project's
// files that match it anywhere.
func (a *app) mentionItems(typed string) []editor.Item {
	if !a.menu.indexed {
		a.menu.indexed = true
		root := a.cwd()
		a.background(func() func() {
			files := projectFiles(root)
			return func() {
				a.menu.files = files
				a.updateMenu()
			}
		})
	}
	items := a.folderItems("@", typed)
	if typed == "" || strings.HasSuffix(typed, "/") && len(items) > 0 {
		return items
	}
	listed := map[string]bool{}
	for _, item := range items {
		listed[item.Label] = true
	}
	for _, file := range editor.Filter(a.menu.files, typed) {
		if !listed[file.Label] {
			items = append(items, file)
		}
	}
	return items
}

func (a *app) folderItems(sigil, typed string) (items []editor.Item) {
	folder, prefix := filepath.Split(typed)
	entries, _ := os.ReadDir(a.fullPath(folder)) // a folder that cannot be read has no completions
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, prefix) || prefix == "" && name[0] == '.' {
			continue
		}
		if isFolder(entry, a.fullPath(folder+name)) {
			name += "/"
		}
		items = append(items, pathItem(sigil, folder+name))
	}
	return items
}

func isFolder(entry fs.DirEntry, path string) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	target, err := os.Stat(path)
	return err == nil && target.IsDir()
}

func pathItem(sigil, path string) editor.Item {
	switch {
	case strings.ContainsAny(path, " \t\n"):
		return editor.Item{Label: path, Value: sigil + `"` + path + `" `}
	case strings.HasSuffix(path, "/"):
		return editor.Item{Label: path, Value: sigil + path}
	}
	return editor.Item{Label: path, Value: sigil + path + " "}
}

// projectFiles walks breadth first, so the shallow files come first and it is
// the deep ones that the limit leaves out.
func projectFiles(root string) (files []editor.Item) {
	unwanted := []string{"node_modules", "__pycache__", "target", "venv"}
	for folders, seen := []string{""}, 0; len(folders) > 0 && seen < maxFiles; folders = folders[1:] {
		entries, _ := os.ReadDir(filepath.Join(root, folders[0]))
		seen += len(entries)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case !entry.IsDir():
				files = append(files, pathItem("@", folders[0]+name))
			case name[0] != '.' && !slices.Contains(unwanted, name):
				folders = append(folders, folders[0]+name+"/")
			}
		}
	}
	return files
}
