package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	_ "image/gif" // for image.Decode
	"image/jpeg"
	"image/png"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"tau/internal/text/format"
	"tau/loop"
)

const (
	// maxImageBytes is 4.5 MiB as base64, which all providers take.
	maxImageBytes = 9 << 19 / 4 * 3
	// maxImageSide is the longest side that is sent, in pixels. Pi has the same limit.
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
		// A text file can start with these letters too. Its next bytes would read as a size of thousands of pixels each way.
		if min(binary.LittleEndian.Uint16(head[6:]), binary.LittleEndian.Uint16(head[8:])) < '\t'<<8 {
			return "image/gif"
		}
	case len(s) == signatureBytes && s[:4] == "RIFF" && s[8:15] == "WEBPVP8":
		return "image/webp"
	}
	return ""
}

// decoding allows one image in memory at a time, since one can take half a gigabyte.
var decoding sync.Mutex

// Image converts an image file to a content block, and shrinks it if it is too large for a provider.
// It rejects a damaged image, because one in the history would make every later request fail.
func Image(data []byte) (loop.Block, error) {
	decoding.Lock()
	defer decoding.Unlock()
	fitted, err := fitImage(context.Background(), data)
	if err != nil {
		return loop.Block{}, err
	}
	return imageBlock(fitted), nil
}

func imageBlock(data []byte) loop.Block {
	return loop.Block{Type: loop.BlockImage, MimeType: ImageType(data), Data: base64.StdEncoding.EncodeToString(data)}
}

func readImage(ctx context.Context, file io.Reader, size int64) (loop.ToolResult, error) {
	decoding.Lock()
	defer decoding.Unlock()
	content, err := readAll(ctx, file, size, maxImageFileBytes)
	if err != nil {
		return loop.ToolResult{}, err
	}
	data := []byte(content)
	fitted, err := fitImage(ctx, data)
	if err != nil {
		return loop.ToolResult{}, err
	}
	text := fmt.Sprintf("The file is an image (%s, %s).", ImageType(data), format.Size(len(data)))
	if !bytes.Equal(fitted, data) {
		text += fmt.Sprintf(" This is a smaller copy, at most %d pixels each way.", maxImageSide)
	}
	return loop.ToolResult{Content: []loop.Block{loop.Text(text), imageBlock(fitted)}}, nil
}

// fitImage returns data if it is a whole image within the limits, or else a smaller copy.
func fitImage(ctx context.Context, data []byte) ([]byte, error) {
	if ImageType(data) == "image/webp" {
		return data, cmp.Or(checkImageSize(len(data)), checkComplete(ctx, data))
	}
	header, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, undecodable(err)
	}
	side := max(header.Width, header.Height)
	if side > maxDecodedSide || header.Width*header.Height > maxDecodedPixels {
		return nil, fmt.Errorf("the image has %dx%d pixels, too many to shrink; make a smaller copy",
			header.Width, header.Height)
	}
	if side <= maxImageSide && len(data) <= maxImageBytes {
		return data, checkComplete(ctx, data)
	}
	defer runtime.GC() // free this image's pixels before the next is decoded
	small, err := shrink(ctx, data)
	if err != nil {
		return nil, undecodable(err)
	}
	return small, checkImageSize(len(small))
}

// checkComplete checks that an image has all of its pixels, which its header cannot tell.
func checkComplete(ctx context.Context, data []byte) error {
	endsWith := func(mark string, within int) bool {
		unpadded := bytes.TrimRight(data, "\x00\r\n ")
		return bytes.Contains(unpadded[max(0, len(unpadded)-within):], []byte(mark))
	}
	var isComplete bool
	err := io.ErrUnexpectedEOF
	switch ImageType(data) {
	case "image/webp": // the standard library has no decoder, but the header has the file's length
		isComplete = int64(len(data)) >= 8+int64(binary.LittleEndian.Uint32(data[4:]))
	case "image/gif": // the frames of an animation might not fit in memory
		isComplete = endsWith("\x00;", 8)
	default:
		_, _, err = image.Decode(contextReader{ctx, bytes.NewReader(data)})
		// The standard library is stricter than most decoders about rare kinds of JPEG, and about a PNG's checksums.
		_, isRareJPEG := errors.AsType[jpeg.UnsupportedError](err)
		isComplete = err == nil || isRareJPEG || err == png.FormatError("invalid checksum") && endsWith("IEND", 16)
	}
	if isComplete {
		return nil
	}
	return undecodable(err)
}

func checkImageSize(size int) error {
	if size > maxImageBytes {
		return fmt.Errorf("the image is %s and the limit is %s; make a smaller copy",
			format.Size(size), format.Size(maxImageBytes))
	}
	return nil
}

func undecodable(err error) error {
	return fmt.Errorf("the image cannot be decoded, so it may be damaged or cut short: %w", err)
}

// shrink returns a copy of an image whose sides are at most maxImageSide. It is
// a PNG, which keeps text sharp, unless it was a JPEG or would be too big.
func shrink(ctx context.Context, data []byte) ([]byte, error) {
	full, encoding, err := image.Decode(contextReader{ctx, bytes.NewReader(data)})
	if err != nil {
		return nil, err
	}
	if full.Bounds().Empty() {
		return nil, errors.New("it has no pixels")
	}
	small := scale(ctx, full)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if encoding != "jpeg" {
		if err := png.Encode(&out, small); err != nil {
			return nil, err
		}
		if out.Len() <= maxImageBytes {
			return out.Bytes(), nil
		}
		out.Reset()
	}
	if err := jpeg.Encode(&out, small, nil); err != nil {
		return nil, err
	}
	return slices.Insert(out.Bytes(), len("\xff\xd8"), exifSegment(data)...), nil
}

// scale fits an image within maxImageSide. It averages the pixels that each new pixel covers, on a
// white background, and stops early if ctx is done.
func scale(ctx context.Context, full image.Image) *image.RGBA {
	from := full.Bounds()
	longest := max(from.Dx(), from.Dy(), maxImageSide)
	width := max(1, from.Dx()*maxImageSide/longest)
	height := max(1, from.Dy()*maxImageSide/longest)
	small := image.NewRGBA(image.Rect(0, 0, width, height))
	row := image.NewRGBA(image.Rect(0, 0, from.Dx(), 1))
	sums := make([]struct{ red, green, blue, count int }, width)
	next := 0 // the next row of full
	for y := 0; y < height && ctx.Err() == nil; y++ {
		clear(sums)
		for ; next < (y+1)*from.Dy()/height; next++ {
			draw.Draw(row, row.Rect, image.White, image.Point{}, draw.Src)
			draw.Draw(row, row.Rect, full, from.Min.Add(image.Pt(0, next)), draw.Over)
			for x := range from.Dx() {
				sum := &sums[x*width/from.Dx()]
				sum.red += int(row.Pix[4*x])
				sum.green += int(row.Pix[4*x+1])
				sum.blue += int(row.Pix[4*x+2])
				sum.count++
			}
		}
		for x, s := range sums {
			small.SetRGBA(x, y, color.RGBA{R: byte(s.red / s.count), G: byte(s.green / s.count), B: byte(s.blue / s.count), A: 0xff})
		}
	}
	return small
}

// exifSegment returns the Exif segment of a JPEG, which holds its orientation, or nil.
func exifSegment(data []byte) []byte {
	start := bytes.Index(data, []byte("Exif\x00\x00")) - 4 // after its marker and length
	if start < 0 || string(data[start:start+2]) != "\xff\xe1" {
		return nil
	}
	end := start + 2 + int(binary.BigEndian.Uint16(data[start+2:]))
	return data[start:min(end, len(data))]
}
