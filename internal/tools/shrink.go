package tools

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"image/draw"
	_ "image/gif" // for image.Decode
	"image/jpeg"
	"image/png"
	"io"
	"slices"
)

// shrink returns a copy of an image whose sides are at most maxImageSide. It is
// a PNG, which keeps text sharp, unless it was a JPEG or would be too big.
func shrink(ctx context.Context, data []byte) ([]byte, error) {
	full, encoding, err := image.Decode(abortable{ctx, bytes.NewReader(data)})
	if err != nil {
		return nil, err
	}
	if full.Bounds().Empty() {
		return nil, errors.New("it has no pixels")
	}
	small := scale(ctx, full, fittedSize(full.Bounds().Size()))
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if encoding != "jpeg" {
		if err := png.Encode(abortableWriter{ctx, &out}, small); err != nil {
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

// An abortableWriter fails once its context has ended, which stops an encoder.
type abortableWriter struct {
	ctx context.Context
	out io.Writer
}

func (a abortableWriter) Write(p []byte) (int, error) {
	if err := a.ctx.Err(); err != nil {
		return 0, err
	}
	return a.out.Write(p)
}

func fittedSize(size image.Point) image.Point {
	longest := max(size.X, size.Y, maxImageSide)
	size = size.Mul(maxImageSide).Div(longest)
	return image.Pt(max(size.X, 1), max(size.Y, 1))
}

// scale gives each new pixel the mean of those it covers, on a white ground.
// It stops short if ctx ends.
func scale(ctx context.Context, full image.Image, size image.Point) *image.RGBA {
	from := full.Bounds()
	small := image.NewRGBA(image.Rectangle{Max: size})
	row := image.NewRGBA(image.Rect(0, 0, from.Dx(), 1))
	sums := make([]colourSum, size.X)
	next := 0 // the next row of full
	for y := 0; y < size.Y && ctx.Err() == nil; y++ {
		clear(sums)
		for ; next < (y+1)*from.Dy()/size.Y; next++ {
			draw.Draw(row, row.Rect, image.White, image.Point{}, draw.Src)
			draw.Draw(row, row.Rect, full, from.Min.Add(image.Pt(0, next)), draw.Over)
			for x := range from.Dx() {
				sums[x*size.X/from.Dx()].add(row.Pix[4*x:])
			}
		}
		for x, sum := range sums {
			small.SetRGBA(x, y, sum.mean())
		}
	}
	return small
}

type colourSum struct{ red, green, blue, count int }

func (s *colourSum) add(pixel []byte) {
	s.red += int(pixel[0])
	s.green += int(pixel[1])
	s.blue += int(pixel[2])
	s.count++
}

func (s colourSum) mean() color.RGBA {
	return color.RGBA{R: byte(s.red / s.count), G: byte(s.green / s.count), B: byte(s.blue / s.count), A: 0xff}
}

// exifSegment returns the part of a JPEG that says which way is up, or nil.
func exifSegment(data []byte) []byte {
	start := bytes.Index(data, []byte("Exif\x00\x00")) - 4 // after its marker and length
	if start < 0 || string(data[start:start+2]) != "\xff\xe1" {
		return nil
	}
	end := start + 2 + int(binary.BigEndian.Uint16(data[start+2:]))
	return data[start:min(end, len(data))]
}
