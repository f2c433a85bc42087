package terminal

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"tau/internal/settings"
	"tau/internal/sys/fsutil"
	"tau/internal/terminal/editor"
	"tau/internal/tools"
	"tau/loop"
)

// input is the editor in which the user writes prompts, with the images that its text refers to
// and the command-line arguments that have not been run yet.
//
// The text of a prompt names its images: a file as @path, and any other image by a marker such as
// [image 3fa9c2]. That way the images follow the text through the queue, the history and the external editor.
type input struct {
	editor.Editor
	workspace  *workspace
	checkLinks func(path string) error

	arguments []Argument
	images    map[string]loop.Block // by marker
	typedAt   time.Time             // when the user last typed
}

func newInput(opts Options, workspace *workspace) *input {
	history := &editor.History{IsPrivate: opts.IsPrivate}
	if opts.AgentDir != "" {
		history.Path = workspace.agentFile("history.jsonl")
	}
	return &input{
		Editor:     editor.Editor{History: history},
		workspace:  workspace,
		checkLinks: opts.CheckLinks,
		arguments:  opts.Arguments,
		images:     map[string]loop.Block{},
	}
}

// prepend puts texts before whatever is in the editor.
func (in *input) prepend(texts ...string) {
	text := strings.Join(texts, "\n\n")
	if text == "" {
		return
	}
	if !in.Empty() {
		text += "\n\n" + in.Text()
	}
	in.SetText(text)
}

// cancelArguments moves the command-line arguments that have not been run to the end of the editor.
func (in *input) cancelArguments() {
	if len(in.arguments) == 0 {
		return
	}
	text := in.Text()
	for _, arg := range in.arguments {
		text += "\n\n" + in.editableText(arg.Message)
	}
	in.SetText(strings.TrimPrefix(text, "\n\n"))
	in.arguments = nil
}

// wordAtCursor returns the word before the cursor. It may contain spaces if it is a quoted path.
func (in *input) wordAtCursor() string {
	line, _ := in.Before()
	words := promptWords(line)
	word := words[len(words)-1]
	if !strings.HasPrefix(word, `"`) {
		return word
	}
	// A quote that does not start a path is ordinary prose.
	if len(in.workspace.pathItems(unquote(word))) == 0 {
		return word[strings.LastIndexAny(word, " \t")+1:]
	}
	return word
}

const (
	maxImageFile = 32 << 20 // as for the read tool
	maxDrop      = 16 << 10 // a longer paste is not a list of paths
)

// addImage stores image and returns its marker. The marker is a hash of the content,
// so a prompt recalled from an earlier run never picks up a different image.
func (in *input) addImage(image loop.Block) string {
	marker := fmt.Sprintf("[image %06x]", crc32.ChecksumIEEE([]byte(image.Data))>>8)
	in.images[marker] = image
	return marker
}

// editableText is the reverse of compose: it returns the editor's text for a message.
func (in *input) editableText(message *loop.Message) string {
	text := message.Text()
	for _, block := range message.Content {
		if block.Type == loop.BlockImage {
			text += " " + in.addImage(block)
		}
	}
	return text
}

// compose returns a message with text and the images that it names.
func (in *input) compose(text string) (*loop.Message, error) {
	var images []loop.Block
	add := func(image loop.Block) {
		if !slices.ContainsFunc(images, func(other loop.Block) bool { return other.Data == image.Data }) {
			images = append(images, image)
		}
	}
	for _, marker := range regexp.MustCompile(`\[image [0-9a-f]{6}\]`).FindAllString(text, -1) {
		image, kept := in.images[marker]
		if !kept {
			return nil, fmt.Errorf("%s is from an earlier run of tau; delete it, or paste the image again", marker)
		}
		add(image)
	}
	for _, word := range promptWords(text) {
		path, mentioned := strings.CutPrefix(word, "@")
		path = strings.TrimRight(unquote(path), ".,;:!?)")
		if !mentioned || !in.isImageFile(path) {
			continue
		}
		image, err := in.readImage(in.workspace.fullPath(path))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		add(image)
	}
	return loop.UserMessage(text, images...), nil
}

func (in *input) isImageFile(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	if !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, extension) {
		return false
	}
	info, err := os.Stat(in.workspace.fullPath(path))
	return err == nil && info.Mode().IsRegular()
}

func (in *input) readImage(path string) (loop.Block, error) {
	if err := in.checkLinks(path); err != nil {
		return loop.Block{}, err
	}
	data, err := settings.ReadFile(path, maxImageFile)
	if err != nil {
		return loop.Block{}, err
	}
	return tools.Image(data)
}

// mentionDropped turns a paste that consists only of image paths, as when files are dropped on the window,
// into @paths. It returns any other key unchanged.
func (in *input) mentionDropped(key editor.Key) editor.Key {
	if len(key.Text) > maxDrop || !strings.Contains(key.Text, "/") || in.StartsWith("!") {
		return key
	}
	paths := []string{strings.TrimSpace(key.Text)} // some terminals quote nothing
	if !in.isImageFile(paths[0]) {
		paths = shellWords(key.Text)
	}
	mentions := ""
	for _, path := range paths {
		if address, err := url.Parse(path); err == nil && address.Scheme == "file" {
			path = address.Path
		}
		if !filepath.IsAbs(path) && !fsutil.HasTilde(path) || !in.isImageFile(path) {
			return key
		}
		mentions += "@" + quote(path) + " "
	}
	if mentions == "" {
		return key
	}
	word := in.wordAtCursor()
	switch {
	case word == "@":
		mentions = mentions[1:]
	case word != "":
		mentions = " " + mentions
	}
	return editor.Key{Text: mentions}
}
