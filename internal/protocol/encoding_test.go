package protocol

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestTheExactKeyWins(t *testing.T) {
	for _, line := range []string{
		`{"hooks":["a"],"HOOKS":["b"],"tools":[{"name":"a"}]}`,
		`{"Hooks":7,"hooks":["a"],"tools":[{"name":"a"}],"tool\u017f":[]}`,
		`{"hooks":["b","b"],"hooks":["a"],"Tools":[{"Name":"a"}]}`,
	} {
		var got Register
		err := Unmarshal([]byte(line), &got)
		want := Register{Hooks: []string{"a"}, Tools: []ToolSpec{{Name: "a"}}}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", line, got, err)
		}
	}
}

func TestAValueInAnotherCaseIsCheckedToo(t *testing.T) {
	err := Unmarshal([]byte(`{"message":"Hi","StreamingBehavior":"later"}`), new(Prompt))
	if err == nil || !strings.Contains(err.Error(), "must be one of") {
		t.Errorf("got %v", err)
	}
}

// FuzzUnmarshal compares Unmarshal with a decoder that knows only exact keys.
func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"message":"a","Message":"b","images":[{"data":"x"}],"other":{}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var members map[string]any
		var got Prompt
		if json.Unmarshal(line, &members) == nil && Unmarshal(line, &got) == nil && got.Message != members["message"] {
			t.Errorf("%s gave the message %q", line, got.Message)
		}
	})
}
