package main

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"strings"

	"tau/internal/cli"
	"tau/internal/prompt"
	"tau/internal/protocol"
	"tau/internal/settings"
	"tau/internal/tools"
	"tau/loop"
)

// An input is what the user asks for, apart from flags.
type input struct {
	typed    []string // the operands that are no @file
	material []string // piped text and files, which join the first prompt
	images   []loop.Block
}

func (p *program) readInput() (in input, err error) {
	if p.frontend() == "rpc" {
		return in, nil
	}
	if !cli.IsTerminal(p.stdin) && p.replay != "-" && p.fork != "-" {
		var text string
		if text, in.images, err = readContent("stdin", p.stdin); err != nil {
			return in, err
		}
		if strings.TrimSpace(text) != "" {
			in.material = append(in.material, strings.Trim(text, "\n"))
		}
	}
	for _, operand := range p.operands {
		if path, ok := strings.CutPrefix(operand, "@"); ok && path != "" {
			text, images, err := attach(settings.ExpandHome(path))
			if err != nil {
				return in, err
			}
			in.material, in.images = append(in.material, text), append(in.images, images...)
		} else if strings.TrimSpace(operand) != "" {
			in.typed = append(in.typed, operand)
		}
	}
	resumes := p.continueLatest || p.session+p.sessionID+p.fork != ""
	if len(in.typed)+len(in.material)+len(in.images) == 0 && p.frontend() != "terminal" && !resumes {
		return in, cli.Usagef("no prompt: give one as an argument or on stdin")
	}
	return in, nil
}

// prompts makes a message of each typed prompt, with the material in the first.
func (in input) prompts(resources *prompt.Resources) (prompts []*loop.Message, err error) {
	typed, parts := in.typed, in.material
	if len(typed) > 0 {
		if parts, err = join(parts, typed[0], resources); err != nil {
			return nil, err
		}
		typed = typed[1:]
	}
	if len(parts)+len(in.images) > 0 {
		prompts = append(prompts, loop.UserMessage(strings.Join(parts, "\n\n"), in.images...))
	}
	for _, text := range typed {
		prompts = append(prompts, loop.UserMessage(text))
	}
	return prompts, nil
}

// join keeps material from being taken for a slash command or a template's arguments.
func join(material []string, typed string, resources *prompt.Resources) (parts []string, err error) {
	if len(material) == 0 {
		return []string{typed}, nil
	}
	expanded, err := resources.Expand(typed)
	if expanded == typed && strings.HasPrefix(typed, "/") { // perhaps an extension's, which must come first
		return append([]string{typed}, material...), err
	}
	if parts = append(material, expanded); strings.HasPrefix(parts[0], "/") {
		parts[0] = "\n" + parts[0]
	}
	return parts, err
}

// attach returns a file as part of a prompt.
func attach(path string) (text string, images []loop.Block, err error) {
	if text, images, err = readFile(path); images == nil {
		text = "\n" + strings.TrimSuffix(text, "\n") + "\n"
	}
	return fmt.Sprintf(`<file name="%s">%s</file>`, html.EscapeString(path), text), images, err
}

func readFile(path string) (text string, images []loop.Block, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	return readContent(path, file)
}

// readContent returns text or an image.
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

// resolveInstruction takes a flag that is text or a file. It makes a file's path
// absolute, and reads a pipe now, since that can be read only once.
func resolveInstruction(value *string, typedIn string) error {
	if *value == "" {
		return nil
	}
	path := settings.Abs(typedIn, *value)
	info, err := os.Stat(path)
	switch ext := filepath.Ext(path); {
	case err != nil && !strings.ContainsAny(*value, " \n") && (ext == ".md" || ext == ".txt" || strings.HasPrefix(*value, "./")):
		return err // nobody means that as the text
	case err != nil || info.IsDir():
	case info.Mode().IsRegular():
		*value = path
	default:
		*value, _, err = readFile(path)
		return err
	}
	return nil
}
