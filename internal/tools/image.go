package tools

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"

	"tau/loop"
)

const (
	// maxImageBytes is 4.5 MiB as base64, which all providers take.
	maxImageBytes = 9 << 19 / 4 * 3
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

// CheckImageSize refuses an image that providers would. Once in a transcript,
// such an image would fail every later request.
func CheckImageSize(bytes int) error {
	if bytes > maxImageBytes {
		return fmt.Errorf("the image is %s and the limit is %s; make a smaller copy", formatSize(bytes), formatSize(maxImageBytes))
	}
	return nil
}

func readImage(ctx context.Context, path, mimeType string, size int) (loop.ToolResult, error) {
	if err := CheckImageSize(size); err != nil {
		return loop.ToolResult{}, err
	}
	data, err := readWhole(ctx, path, maxImageBytes)
	return loop.ToolResult{Content: []loop.Block{
		loop.Text(fmt.Sprintf("The file is an image (%s, %s).", mimeType, formatSize(len(data)))),
		{Type: loop.BlockImage, MimeType: mimeType, Data: base64.StdEncoding.EncodeToString([]byte(data))},
	}}, err
}
