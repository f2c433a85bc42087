package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"image"
	"strings"

	"tau/internal/format"
	"tau/loop"
)

const (
	// maxImageBytes is 4.5 MiB as base64, which all providers take.
	maxImageBytes = 9 << 19 / 4 * 3
	// maxImageSide is in pixels, and is Pi's.
	maxImageSide = 2000

	// Shrinking holds the file and its pixels in memory.
	maxImageFileBytes = 32 << 20
	maxDecodedPixels  = 64_000_000
	maxDecodedSide    = 1 << 16

	// signatureBytes is how much of a file ImageType looks at.
	signatureBytes = 16
)

// ImageType returns the MIME type of the PNG, JPEG, GIF or WebP image that
// starts with head, or "". It needs the first 16 bytes.
func ImageType(head []byte) string {
	s := string(head[:min(len(head), signatureBytes)])
	switch {
	case s == "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR":
		return "image/png"
	case len(s) > 3 && s[:3] == "\xff\xd8\xff" && s[3] != 0xf7: // F7 is JPEG-LS, which no provider reads
		return "image/jpeg"
	case (strings.HasPrefix(s, "GIF87a") || strings.HasPrefix(s, "GIF89a")) && len(s) >= 10:
		// Text can start so too, but would claim to be thousands of pixels each way.
		if min(binary.LittleEndian.Uint16(head[6:]), binary.LittleEndian.Uint16(head[8:])) < '\t'<<8 {
			return "image/gif"
		}
	case len(s) == signatureBytes && s[:4] == "RIFF" && s[8:15] == "WEBPVP8":
		return "image/webp"
	}
	return ""
}

// checkImageSize refuses an image that providers would. Once in a transcript,
// such an image would fail every later request.
func checkImageSize(size int) error {
	if size > maxImageBytes {
		return fmt.Errorf("the image is %s and the limit is %s; make a smaller copy", format.Size(size), format.Size(maxImageBytes))
	}
	return nil
}

// Image returns an image file as a block that providers take, shrunk if need be.
func Image(data []byte) (loop.Block, error) {
	data, err := fitImage(data)
	if err = cmp.Or(err, checkImageSize(len(data))); err != nil {
		return loop.Block{}, err
	}
	return loop.Block{Type: loop.BlockImage, MimeType: ImageType(data), Data: base64.StdEncoding.EncodeToString(data)}, nil
}

func fitImage(data []byte) ([]byte, error) {
	if ImageType(data) == "image/webp" { // which the standard library cannot decode
		return data, nil
	}
	header, _, err := image.DecodeConfig(bytes.NewReader(data))
	switch side := max(header.Width, header.Height); {
	case err != nil:
	case side > maxDecodedSide || header.Width*header.Height > maxDecodedPixels:
		return nil, fmt.Errorf("the image has %dx%d pixels, too many to shrink; make a smaller copy", header.Width, header.Height)
	case side > maxImageSide || len(data) > maxImageBytes:
		data, err = shrink(data)
	}
	if err != nil {
		return nil, fmt.Errorf("the image cannot be decoded: %w", err)
	}
	return data, nil
}

func readImage(ctx context.Context, path string) (loop.ToolResult, error) {
	content, err := readWhole(ctx, path, maxImageFileBytes)
	if err != nil {
		return loop.ToolResult{}, err
	}
	data := []byte(content)
	block, err := Image(data)
	if err != nil {
		return loop.ToolResult{}, err
	}
	text := fmt.Sprintf("The file is an image (%s, %s).", ImageType(data), format.Size(len(data)))
	if block.Data != base64.StdEncoding.EncodeToString(data) {
		text += fmt.Sprintf(" This is a smaller copy, at most %d pixels each way.", maxImageSide)
	}
	return loop.ToolResult{Content: []loop.Block{loop.Text(text), block}}, nil
}
