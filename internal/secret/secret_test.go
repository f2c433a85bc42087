package secret

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

const issued = "sk-0123456789abcdef"

func setOf(keys ...string) *Set {
	s := new(Set)
	for _, key := range keys {
		s.Add(key)
	}
	return s
}

func TestMaskText(t *testing.T) {
	s := setOf("", "seven-7", "eight-88", "eight-88-and-more", "eight-88")
	const want = "seven-7 [redacted] [redacted]![redacted]"
	if got := s.MaskText("seven-7 eight-88 eight-88-and-more!eight-88"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestMaskJSON(t *testing.T) {
	s := setOf(issued, "llama.cpp", `odd"key\here`, "12345678")
	for _, c := range []struct{ name, record, want string }{
		{"values", `{"text":"a KEY b","list":["KEY",1]}`, `{"text":"a [redacted] b","list":["[redacted]",1]}`},
		{"escaped", `{"text":"odd\"key\\here\n"}`, `{"text":"[redacted]\n"}`},
		{"a number stays a number", `{"timestamp":12345678}`, `{"timestamp":12345678}`},
		{"issued key anywhere", `{"arguments":{"id":"KEY","KEY":1}}`, `{"arguments":{"id":"[redacted]","[redacted]":1}}`},
		{
			"made-up key renames nothing",
			`{"provider":"llama.cpp","cwd":"/src/llama.cpp","llama.cpp":"llama.cpp"}`,
			`{"provider":"llama.cpp","cwd":"/src/llama.cpp","llama.cpp":"[redacted]"}`,
		},
	} {
		if got := s.MaskJSON([]byte(strings.ReplaceAll(c.record, "KEY", issued))); string(got) != c.want {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}

func TestCleanRecordCostsNoAllocation(t *testing.T) {
	s, record := setOf(issued), []byte(`{"type":"message_update","delta":"sk-0123"}`)
	if allocs := testing.AllocsPerRun(100, func() { s.MaskJSON(record) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func FuzzMaskJSON(f *testing.F) {
	f.Add(`a "b\`, "\":\u2028")
	f.Fuzz(func(t *testing.T, before, after string) {
		text := before + issued + after
		if !utf8.ValidString(text) {
			return
		}
		record, _ := json.Marshal([]string{before, text})
		var got []string
		s := setOf(issued)
		if err := json.Unmarshal(s.MaskJSON(record), &got); err != nil || got[0] != s.MaskText(before) || got[1] != s.MaskText(text) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
