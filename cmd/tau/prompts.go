package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"os"
	"strings"

	"tau/internal/cli"
	"tau/internal/rpc"
	"tau/internal/settings"
	"tau/internal/tools"
	"tau/loop"
)

// readPrompts makes a message of each operand. Piped input and the @files join the first.
func (p *program) readPrompts() (prompts []*loop.Message, err error) {
	if p.frontend() == "rpc" {
		return nil, nil
	}
	var first, rest []string
	var images []loop.Block
	if !cli.IsTerminal(p.stdin) && p.replay != "-" && p.fork != "-" {
		piped, err := readInput("stdin", p.stdin)
		if err != nil {
			return nil, err
		}
		if image, ok := asImage(piped); ok {
			images = append(images, image)
		} else if text := strings.TrimSpace(asText(piped)); text != "" {
			first = append(first, text)
		}
	}
	for _, operand := range p.operands {
		if path, ok := strings.CutPrefix(operand, "@"); ok && path != "" {
			text, image, err := attach(settings.ExpandHome(path))
			if err != nil {
				return nil, err
			}
			first, images = append(first, text), append(images, image...)
		} else if strings.TrimSpace(operand) != "" {
			rest = append(rest, operand)
		}
	}
	if len(rest) > 0 {
		// A slash command is one only at the start of a message.
		if strings.HasPrefix(rest[0], "/") {
			first = append([]string{rest[0]}, first...)
		} else {
			first = append(first, rest[0])
		}
		rest = rest[1:]
	}
	if len(first)+len(images) > 0 {
		prompts = append(prompts, loop.UserMessage(strings.Join(first, "\n\n"), images...))
	}
	for _, text := range rest {
		prompts = append(prompts, loop.UserMessage(text))
	}
	if len(prompts) == 0 && p.frontend() != "terminal" && !p.continueLatest && p.session+p.sessionID+p.fork == "" {
		return nil, cli.Usagef("no prompt: give one as an argument or on stdin")
	}
	return prompts, nil
}

// attach returns a file as part of a prompt.
func attach(path string) (text string, images []loop.Block, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	data, err := readInput(path, file)
	if image, ok := asImage(data); ok {
		images = append(images, image)
	} else {
		text = "\n" + strings.TrimSuffix(asText(data), "\n") + "\n"
	}
	return fmt.Sprintf(`<file name="%s">%s</file>`, html.EscapeString(path), text), images, err
}

func readInput(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, rpc.MaxCommandSize+1))
	switch {
	case err != nil:
	case len(data) > rpc.MaxCommandSize:
		err = fmt.Errorf("it is over the limit of %d MiB for a prompt", rpc.MaxCommandSize>>20)
	case tools.ImageType(data) != "":
		err = tools.CheckImageSize(len(data))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

func asImage(data []byte) (loop.Block, bool) {
	mimeType := tools.ImageType(data)
	if mimeType == "" {
		return loop.Block{}, false
	}
	return loop.Block{Type: loop.BlockImage, MimeType: mimeType, Data: base64.StdEncoding.EncodeToString(data)}, true
}

func asText(data []byte) string {
	return strings.ReplaceAll(string(bytes.TrimPrefix(data, []byte("\uFEFF"))), "\r\n", "\n")
}
