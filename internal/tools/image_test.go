package tools

import (
	"bytes"
	"context"
	"encoding/base64"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

func TestReadImages(t *testing.T) {
	picture := image.NewGray(image.Rect(0, 0, 3, 2))
	var asPNG, asJPEG, asGIF bytes.Buffer
	png.Encode(&asPNG, picture)
	jpeg.Encode(&asJPEG, picture, nil)
	gif.Encode(&asGIF, picture, nil)
	for mimeType, data := range map[string]string{
		"image/png": asPNG.String(), "image/jpeg": asJPEG.String(), "image/gif": asGIF.String(),
		"image/webp": "RIFF\x0c\x00\x00\x00WEBPVP8L\x00\x00\x00\x00",
	} {
		p := newProject(t, "f.txt", data)
		r := p.call("read", `{"path":"f.txt"}`)
		if len(r.Content) != 2 || r.Content[1].MimeType != mimeType || r.Content[1].Data != base64.StdEncoding.EncodeToString([]byte(data)) {
			t.Errorf("%s: got %+v", mimeType, r.Content)
		}
		p.must(os.Truncate(p.path("f.txt"), int64(len(data)-4)))
		p.wantError("read", `{"path":"f.txt"}`, "cut short")
		p.must(os.Truncate(p.path("f.txt"), maxImageFileBytes+1))
		p.wantError("read", `{"path":"f.txt"}`, "over the limit of 32 MiB")
	}
}

func TestTextThatStartsLikeAnImageIsText(t *testing.T) {
	for _, text := range []string{"GIF", "GIFs are fun\n", "GIF89a is a format\n", "RIFF is WEBP's container", "BMW"} {
		newProject(t, "f.gif", text).want("read", `{"path":"f.gif"}`, text)
	}
}

// shrunk reads an image that is too big, and returns what the model gets.
func shrunk(t *testing.T, file, wantType string) (image.Image, []byte) {
	t.Helper()
	p := newProject(t, "f", file)
	r := p.call("read", `{"path":"f"}`)
	if len(r.Content) != 2 || r.Content[1].MimeType != wantType || !strings.Contains(r.text, "smaller copy") {
		t.Fatalf("got %.200v", r.Content)
	}
	data, err := base64.StdEncoding.DecodeString(r.Content[1].Data)
	p.must(err)
	picture, _, err := image.Decode(bytes.NewReader(data))
	p.must(err)
	return picture, data
}

func TestWideImageIsAveragedOnWhite(t *testing.T) {
	stripes := image.NewNRGBA(image.Rect(0, 0, 4000, 6))
	for x := 0; x < 2000; x += 2 {
		draw.Draw(stripes, image.Rect(x, 0, x+1, 6), image.Black, image.Point{}, draw.Src)
	}
	var file bytes.Buffer
	png.Encode(&file, stripes)
	got, _ := shrunk(t, file.String(), "image/png")
	grey, white := color.RGBA{127, 127, 127, 255}, color.RGBA{255, 255, 255, 255}
	if got.Bounds().Size() != image.Pt(2000, 3) || got.At(999, 2) != grey || got.At(1000, 2) != white {
		t.Errorf("got %v with %v and %v", got.Bounds(), got.At(999, 2), got.At(1000, 2))
	}
}

func TestScalingNeedsLittleMemoryBesidesItsResult(t *testing.T) {
	full := image.NewRGBA(image.Rect(0, 0, 2001, 500))
	var small *image.RGBA
	used := allocatedBy(func() { small = scale(t.Context(), full) })
	if used > 2*uint64(len(small.Pix)) {
		t.Errorf("allocated %d bytes for a result of %d", used, len(small.Pix))
	}
}

func TestHeavyImageBecomesAJPEG(t *testing.T) {
	noise := image.NewRGBA(image.Rect(0, 0, 1100, 1100))
	rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	for i := 3; i < len(noise.Pix); i += 4 {
		noise.Pix[i] = 0xff
	}
	var file bytes.Buffer
	(&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&file, noise)
	if got, data := shrunk(t, file.String(), "image/jpeg"); got.Bounds() != noise.Rect || len(data) > maxImageBytes {
		t.Errorf("got %v in %d bytes", got.Bounds(), len(data))
	}
}

func TestShrunkPhotoKeepsItsOrientation(t *testing.T) {
	const exif = "\xff\xe1\x00\x0aExif\x00\x00MM"
	var file bytes.Buffer
	jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 1, 3001)), nil)
	got, data := shrunk(t, "\xff\xd8"+exif+file.String()[2:], "image/jpeg")
	if got.Bounds().Size() != image.Pt(1, 2000) || !bytes.HasPrefix(data[2:], []byte(exif)) {
		t.Errorf("got %v, starting %q", got.Bounds(), data[:20])
	}
}

func TestImagesThatProvidersWouldRefuse(t *testing.T) {
	for file, want := range map[string]string{
		"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR":                   "cannot be decoded",
		"GIF89a\xfc\x08\xff\xff\x00\x00\x00":                    "2300x65535 pixels, too many",
		"RIFF....WEBPVP8L" + strings.Repeat(".", maxImageBytes): "the limit is 3.375 MiB",
	} {
		newProject(t, "f", file).wantError("read", `{"path":"f"}`, want)
	}
}

func TestShrinkingStopsAtAnAbort(t *testing.T) {
	var file bytes.Buffer
	png.Encode(&file, image.NewGray(image.Rect(0, 0, 3000, 2)))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := shrink(ctx, file.Bytes()); err == nil {
		t.Error("an image was shrunk after the abort")
	}
}

func TestAPNGMayHaveAWrongChecksumButNotBeCutShort(t *testing.T) {
	var file bytes.Buffer
	png.Encode(&file, image.NewGray(image.Rect(0, 0, 300, 200)))
	data := file.Bytes()
	data[bytes.Index(data, []byte("IEND"))-5]++ // the checksum of the chunk before
	if _, err := Image(data); err != nil {
		t.Error(err)
	}
	for _, size := range []int{60, len(data) - 12} {
		if _, err := Image(data[:size]); err == nil {
			t.Errorf("the first %d bytes passed", size)
		}
	}
}

func TestAGIFMayBePaddedButNotCutShort(t *testing.T) {
	var file bytes.Buffer
	gif.Encode(&file, image.NewGray(image.Rect(0, 0, 300, 200)), nil)
	if _, err := Image(file.Bytes()[:file.Len()-20]); err == nil {
		t.Error("a GIF with no end passed")
	}
	if _, err := Image(append(file.Bytes(), make([]byte, 512)...)); err != nil {
		t.Error(err)
	}
}
