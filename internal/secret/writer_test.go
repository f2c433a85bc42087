package secret

import (
	"strings"
	"testing"
)

func TestWriterMasksAKeyHoweverItIsSplit(t *testing.T) {
	const key = "sk-9fQ2-x81Lz-0a7-sk"
	var set Set
	set.Add(key)
	text := "a " + key + key + " sk-9 b " + key + "\nsk"
	for size := 1; size <= len(text); size++ {
		var out strings.Builder
		w := set.Writer(&out)
		for start := 0; start < len(text); start += size {
			w.Write([]byte(text[start:min(start+size, len(text))]))
		}
		if !strings.HasSuffix(out.String(), "\n") {
			t.Fatalf("in pieces of %d, a finished line is held back: %q", size, &out)
		}
		w.Close()
		if want := strings.ReplaceAll(text, key, Mask); out.String() != want {
			t.Fatalf("in pieces of %d: %q", size, &out)
		}
	}
}
