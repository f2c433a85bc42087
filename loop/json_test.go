package loop

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// samples has every field of every role, as Pi names it.
var samples = []string{
	`{"role":"user","content":[{"type":"text","text":"é\u2028\"<"},{"type":"image","data":"AAAA","mimeType":"image/png"}],"timestamp":1767225600000}`,
	`{"role":"assistant","content":[
		{"type":"thinking","thinking":"Hm","thinkingSignature":"s1","redacted":true},
		{"type":"text","text":"Hi","textSignature":"s2"},
		{"type":"toolCall","id":"c","name":"read","arguments":{"a":[1,null]},"argumentsError":"e","thoughtSignature":"s3"}],
	"api":"a","provider":"p","model":"m","responseProvider":"rp","responseModel":"rm","responseId":"ri","thinkingLevel":"low",
	"stopReason":"error","rawStopReason":"raw","errorMessage":"no","durationMs":0,"timestamp":1,
	"usage":{"input":1,"output":2,"cacheRead":3,"cacheWrite":4,"cacheWrite1h":5,"reasoning":6,"totalTokens":7,
		"cost":{"input":0.1,"output":2e-7,"cacheRead":0.3,"cacheWrite":0.4,"total":0.5,"totalFromProvider":true}}}`,
	`{"role":"toolResult","toolCallId":"c","toolName":"read","content":[],"details":{"diff":"+"},"isError":true,"timestamp":1}`,
	`{"role":"bashExecution","command":"ls","output":"a","exitCode":0,"cancelled":true,"truncated":true,
	"fullOutputPath":"/f","fullOutputError":"full","excludeFromContext":true,"timestamp":1}`,
	`{"role":"custom","customType":"note","content":[],"display":true,"details":[1],"timestamp":1}`,
	`{"role":"branchSummary","summary":"s","fromId":null,"timestamp":1}`,
	`{"role":"compactionSummary","summary":"s","tokensBefore":9,"timestamp":1}`,
	`{"role":"future","content":[{"type":"audio","rate":8000}],"mood":{"a\"b":[true]},"timestamp":1}`,
}

// checkReencodes checks that input, decoded and encoded, has the same value as want.
func checkReencodes(t *testing.T, input, want string) {
	t.Helper()
	var m Message
	if err := json.Unmarshal([]byte(input), &m); err != nil {
		t.Fatalf("%s: %v", input, err)
	}
	encoded, err := json.Marshal(m)
	var a, b any
	if err != nil || json.Unmarshal(encoded, &a) != nil || json.Unmarshal([]byte(want), &b) != nil || !reflect.DeepEqual(a, b) {
		t.Errorf("got  %s, %v\nwant %s", encoded, err, want)
	}
}

func TestEveryFieldSurvives(t *testing.T) {
	for _, sample := range samples {
		checkReencodes(t, sample, sample)
	}
}

func TestLooseFormsAreRead(t *testing.T) {
	for input, want := range map[string]string{
		`{"role":"user","content":"Hi","timestamp":5.0}`:                  `{"role":"user","content":[{"type":"text","text":"Hi"}],"timestamp":5}`,
		`{"role":"user","content":null,"usage":null,"timestamp":"now"}`:   `{"role":"user","content":[],"timestamp":0}`,
		`{"role":"user","content":[{"type":"toolCall","arguments":"{"}]}`: `{"role":"user","content":[{"type":"toolCall","id":"","name":"","arguments":{}}],"timestamp":0}`,
		`{"role":"user","usage":{"input":1,"cost":null}}`: `{"role":"user","content":[],"timestamp":0,"usage":{"input":1,"output":0,
			"cacheRead":0,"cacheWrite":0,"totalTokens":0,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}}}`,
	} {
		checkReencodes(t, input, want)
	}
}

func TestErrorsNameWhatIsWrong(t *testing.T) {
	for input, want := range map[string]string{
		`[]`: "message", `{"content":7}`: "content", `{"content":[7]}`: "content block", `{"usage":[]}`: "usage",
		`{"usage":{"cost":1}}`: "cost", `{"details":{"a"}}`: "details", `{"extra":tru}`: "extra",
	} {
		if err := new(Message).UnmarshalJSON([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", input, err, want)
		}
	}
}

// Whatever decodes must encode as one line of JSON, which then stays as it is.
func FuzzMessage(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var m Message
		if m.UnmarshalJSON(data) != nil {
			return
		}
		first := m.AppendJSON(nil)
		if !json.Valid(first) || bytes.ContainsAny(first, "\r\n\u2028\u2029") {
			t.Fatalf("encoded as %q", first)
		}
		if err := m.UnmarshalJSON(first); err != nil || !bytes.Equal(m.AppendJSON(nil), first) {
			t.Fatalf("%s\nbecame\n%s, %v", first, m.AppendJSON(nil), err)
		}
	})
}
