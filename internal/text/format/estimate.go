package format

import "unicode/utf8"

// ImageTokens is the estimated tokens of an image of any size: about the most that Anthropic
// charges for one.
const ImageTokens = 1600

// QuarterTokens estimates the size of text in quarters of a token, without a tokenizer. It goes by
// the UTF-8 length of the characters: four ASCII ones make a token, but a Chinese or Japanese one is a token alone.
func QuarterTokens[T ~string | ~[]byte](text T) (quarters int) {
	for i := range len(text) {
		c := text[i]
		switch {
		case c < utf8.RuneSelf:
			quarters++
		case c >= 0xE0: // starts three or four bytes
			quarters += 4
		case c >= 0xC0:
			quarters += 2
		}
	}
	return quarters
}
