package rpc

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"tau/internal/protocol"
	"tau/internal/tools"
	"tau/loop"
)

// This file checks the text and images that peers add to the conversation.

// imageBlocks returns the images of a prompt, fit to be sent.
func imageBlocks(images []protocol.Image) (blocks protocol.Content, err error) {
	for i, image := range images {
		if image.Type != "" && image.Type != string(loop.BlockImage) {
			return nil, fmt.Errorf(`field "images[%d].type" must be "image"`, i)
		}
		blocks = append(blocks, loop.Block{Type: loop.BlockImage, Data: image.Data, MimeType: image.MimeType})
	}
	return blocks, prepareContent("images", blocks)
}

// prepareContent shrinks large images in place. It refuses one that would make the provider refuse
// every later request, and any block that is neither text nor an image.
func prepareContent(field string, content protocol.Content) error {
	for i, block := range content {
		if block.Type == loop.BlockText {
			continue
		}
		data, err := base64.StdEncoding.DecodeString(block.Data)
		switch {
		case block.Type != loop.BlockImage:
			return protocol.ErrContent
		case err != nil || len(data) == 0:
			return fmt.Errorf(`field "%s[%d].data" must be an image in base64`, field, i)
		case !strings.HasPrefix(block.MimeType, "image/"):
			return fmt.Errorf(`field "%s[%d].mimeType" must be an image type, such as image/png`, field, i)
		}
		content[i], err = tools.Image(data)
		if err != nil {
			return fmt.Errorf(`field "%s[%d].data": %w`, field, i, err)
		}
	}
	return nil
}

func prepareCustom(m *protocol.CustomMessage) error {
	if m.CustomType == "" || len(m.Content) == 0 {
		return errors.New(`fields "customType" and "content" must not be empty`)
	}
	return prepareContent("content", m.Content)
}

func customMessage(m *protocol.CustomMessage) *loop.Message {
	return &loop.Message{
		Role:       loop.RoleCustom,
		CustomType: m.CustomType,
		Content:    m.Content,
		Display:    m.Display,
		Details:    m.Details,
		Timestamp:  time.Now().UnixMilli(),
	}
}

// overlay returns base with the fields that change has. It keeps the usage of base, since that has been spent.
func overlay(base loop.ToolResult, change protocol.ToolResult) loop.ToolResult {
	if change.Content != nil {
		base.Content = change.Content
	}
	if change.Details != nil {
		base.Details = change.Details
	}
	if change.IsError != nil {
		base.IsError = *change.IsError
	}
	return base
}
