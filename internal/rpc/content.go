package rpc

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"tau/internal/rawjson"
	"tau/internal/tools"
	"tau/loop"
)

// This file checks the text and images that peers add to a history.

type image struct {
	Type     string `json:"type"`
	Data     string `json:"data"`
	MimeType string `json:"mimeType"`
}

// block shrinks a large image, and refuses any that would make a provider refuse
// every later request. The image is item i of a field.
func (m image) block(field string, i int) (block loop.Block, err error) {
	data, err := base64.StdEncoding.DecodeString(m.Data)
	switch {
	case m.Type != "" && m.Type != string(loop.BlockImage):
		return block, fmt.Errorf(`field "%s[%d].type" must be "image"`, field, i)
	case err != nil || len(data) == 0:
		return block, fmt.Errorf(`field "%s[%d].data" must be an image in base64`, field, i)
	case !strings.HasPrefix(m.MimeType, "image/"):
		return block, fmt.Errorf(`field "%s[%d].mimeType" must be an image type, such as image/png`, field, i)
	}
	if block, err = tools.Image(data); err != nil {
		return block, fmt.Errorf(`field "%s[%d].data": %w`, field, i, err)
	}
	return block, nil
}

func imageBlocks(images []image) (blocks []loop.Block, err error) {
	blocks = make([]loop.Block, len(images))
	for i := 0; i < len(images) && err == nil; i++ {
		blocks[i], err = images[i].block("images", i)
	}
	return blocks, err
}

// content is a string, or text and image blocks.
type content []loop.Block

func (c *content) UnmarshalJSON(data []byte) (err error) {
	if rawjson.IsNull(data) {
		return nil
	}
	if rawjson.IsString(data) {
		*c = content{loop.Text(rawjson.String(data))}
		return nil
	}
	wrong := errors.New(`field "content" must be a string, or an array of text and image blocks`)
	if json.Unmarshal(data, (*[]loop.Block)(c)) != nil {
		return wrong
	}
	for i, block := range *c {
		if block.Type == loop.BlockImage {
			(*c)[i], err = image{Data: block.Data, MimeType: block.MimeType}.block("content", i)
		} else if block.Type != loop.BlockText {
			err = wrong
		}
		if err != nil {
			return err
		}
	}
	return nil
}
