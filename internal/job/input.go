package job

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/sys/fsutil"
	"tau/internal/tools"
	"tau/loop"
)

// An Input is what the user asks for, apart from flags.
type Input struct {
	Typed    []string // the operands other than @FILE; each is a prompt
	Material []string // piped text and files, which are added to the first prompt
	Images   []loop.Block
}

// ReadInput reads stdin, unless it is nil, and the files that the operands name.
func ReadInput(stdin io.Reader, operands []string) (Input, error) {
	var in Input
	if stdin != nil {
		text, images, err := readContent("stdin", stdin)
		if err != nil {
			return Input{}, err
		}
		in.Images = images
		if strings.TrimSpace(text) != "" {
			in.Material = append(in.Material, strings.Trim(text, "\n"))
		}
	}
	for _, operand := range operands {
		path, isFile := strings.CutPrefix(operand, "@")
		if isFile && path != "" {
			if err := in.addFile(fsutil.UserHome().Expand(path)); err != nil {
				return Input{}, err
			}
		} else if strings.TrimSpace(operand) != "" {
			in.Typed = append(in.Typed, operand)
		}
	}
	return in, nil
}

func (in *Input) addFile(path string) error {
	text, images, err := readFile(path)
	if err != nil {
		return err
	}
	if images == nil {
		text = "\n" + strings.TrimSuffix(text, "\n") + "\n"
	}
	in.Material = append(in.Material, fmt.Sprintf(`<file name="%s">%s</file>`, html.EscapeString(path), text))
	in.Images = append(in.Images, images...)
	return nil
}

// IsEmpty reports whether there is no prompt at all.
func (in Input) IsEmpty() bool { return len(in.Typed)+len(in.Material)+len(in.Images) == 0 }

// Prompts makes a message of each typed prompt, with the material in the first.
// expand expands a template or a skill, and returns any other text as it is.
func (in Input) Prompts(expand func(string) (string, error)) ([]*loop.Message, error) {
	parts, err := in.partsOfFirstPrompt(expand)
	if in.IsEmpty() || err != nil {
		return nil, err
	}
	prompts := []*loop.Message{loop.UserMessage(strings.Join(parts, "\n\n"), in.Images...)}
	for _, text := range in.Typed[min(1, len(in.Typed)):] {
		prompts = append(prompts, loop.UserMessage(text))
	}
	return prompts, nil
}

// Fingerprint hashes the input of the nth prompt, before any template is expanded.
// It is saved with the prompt, so that --once can recognize it.
func (in Input) Fingerprint(n int) string {
	var parts []string
	if n < len(in.Typed) {
		parts = append(parts, in.Typed[n])
	}
	if n == 0 {
		parts = append(parts, in.Material...)
		for _, image := range in.Images {
			parts = append(parts, image.Data)
		}
	}
	return fmt.Sprintf("input:%.16x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// partsOfFirstPrompt orders the parts so that piped text and files are not mistaken for a
// slash command or for a template's arguments.
func (in Input) partsOfFirstPrompt(expand func(string) (string, error)) ([]string, error) {
	if len(in.Typed) == 0 {
		return in.Material, nil
	}
	typed := in.Typed[0]
	if len(in.Material) == 0 {
		return []string{typed}, nil
	}
	expanded, err := expand(typed)
	if expanded == typed && strings.HasPrefix(typed, "/") { // perhaps an extension's command, which must come first
		return append([]string{typed}, in.Material...), err
	}
	parts := append(slices.Clone(in.Material), expanded)
	if strings.HasPrefix(parts[0], "/") {
		parts[0] = "\n" + parts[0]
	}
	return parts, err
}

func readFile(path string) (text string, images []loop.Block, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	return readContent(path, file)
}

// readContent returns text or an image. Its errors begin with name.
func readContent(name string, r io.Reader) (text string, images []loop.Block, err error) {
	data, err := io.ReadAll(io.LimitReader(r, protocol.MaxCommandSize+1))
	switch {
	case err != nil:
	case len(data) > protocol.MaxCommandSize:
		err = fmt.Errorf("it is over the limit of %d MiB for a prompt", protocol.MaxCommandSize>>20)
	case tools.ImageType(data) != "":
		images = make([]loop.Block, 1)
		images[0], err = tools.Image(data)
	case bytes.IndexByte(data, 0) >= 0:
		err = errors.New("it is neither UTF-8 text nor an image")
	default:
		text = strings.ReplaceAll(strings.TrimPrefix(string(data), "\uFEFF"), "\r\n", "\n")
	}
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, images, nil
}

// ReadInstruction takes the value of a flag that is text or a file, typed in the
// directory dir. It returns the text, or the file's absolute path. A pipe is read
// now, since it can be read only once.
func ReadInstruction(value, dir string) (string, error) {
	if value == "" {
		return "", nil
	}
	path := fsutil.UserHome().Abs(dir, value)
	info, err := os.Stat(path)
	switch {
	case err != nil && looksLikePath(value):
		return "", err
	case err != nil || info.IsDir():
		return value, nil
	case info.Mode().IsRegular():
		return path, nil
	}
	text, _, err := readFile(path)
	return text, err
}

// looksLikePath reports whether value is clearly meant as a file name and not as text.
func looksLikePath(value string) bool {
	if strings.ContainsAny(value, " \n") {
		return false
	}
	extension := filepath.Ext(value)
	return extension == ".md" || extension == ".txt" || strings.HasPrefix(value, "./")
}
