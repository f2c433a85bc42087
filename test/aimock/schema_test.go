//go:build external

package aimock

import (
	"testing"

	"tau/test/servertest"
)

// The first answer is wrong. The server gives the right one only if it is sent the error's path.
func TestTypedAnswerIsCorrected(t *testing.T) {
	urls := startServer(t, "--strict")
	s := servertest.NewSandbox(t, urls)
	s.Write("object.json", `{"type":"object","properties":{"value":{"type":"array","items":{"type":"integer"}}}}`)
	s.Write("wrapped.json", `{"type":"array","items":{"$ref":"#/$defs/n"},"$defs":{"n":{"type":"integer"}}}`)
	for api := range urls {
		for _, c := range []struct{ file, prompt, want string }{
			{"object.json", "Count [answer]", `{"value":[1,2]}`},
			{"wrapped.json", "Count [answer]", `[1,2]`},
			{"wrapped.json", "Count [fenced]", `[3]`},
		} {
			if r := s.Run("tau", "-p", "--provider", api, "--schema", c.file, c.prompt); r.Code != 0 || r.Stdout != c.want+"\n" {
				t.Errorf("%s, %s, %s: %+v", api, c.file, c.prompt, r)
			}
		}
	}
}
