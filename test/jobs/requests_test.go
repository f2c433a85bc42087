package jobs

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

func withPicture(t *testing.T, model *tautest.Model) *tautest.Sandbox {
	s := tautest.NewSandbox(t, model)
	s.Settings(`"retry":{"baseDelayMs":1}`)
	picture, _ := base64.StdEncoding.DecodeString(tautest.PNG)
	s.Write("a.png", string(picture))
	return s
}

func imagesIn(r *tautest.Request) int { return strings.Count(string(r.Body), tautest.PNG) }

func TestAPassingFailureKeepsThePromptsImage(t *testing.T) {
	model := tautest.Script(t, tautest.Fail(500, "image service timed out, please retry"), tautest.Say("A dot"))
	got := withPicture(t, model).Run("tau", "-p", "@a.png", "Look")
	assert.Same(t, got.Stdout, "A dot\n")
	assert.Same(t, imagesIn(model.Requests()[1]), 1)
}

func TestARunThatCannotSendItsImageFails(t *testing.T) {
	for _, refusal := range []string{"Could not process image", "m is not a multimodal model", "Bad Request"} {
		model := tautest.Serve(t, func(r *tautest.Request) tautest.Reply {
			if imagesIn(r) > 0 {
				return tautest.Fail(400, refusal)
			}
			return tautest.Say("Blind")
		})
		s := withPicture(t, model)
		for range 2 {
			wantRun(t, runOnce(s, "@a.png", "Look"), 1, "", refusal)
		}
		wantRun(t, s.Run("tau", "-p", "-c", "Never mind"), 0, "Blind\n", "a note stands in")
	}

	s := withPicture(t, tautest.Script(t))
	wantRun(t, s.Run("tau", "-p", "--model", "mock/plain", "@a.png", "Look"), 1, "", "takes only text")
}

func TestAFallbackThatTakesNoImagesDoesNotAnswerBlind(t *testing.T) {
	model := tautest.Script(t, work, outOfCredit, tautest.Say("Blind"))
	s := withPicture(t, model)
	wantRun(t, s.Run("tau", "-p", "--fallback", "plain", "@a.png", "Look"), 1, "", "takes only text")
	wantRequests(t, model, 2)
	wantRun(t, s.Run("tau", "-p", "-c", "--model", "plain", "Never mind"), 0, "Blind\n", "")

	model = tautest.Script(t, work, tautest.Fail(400, "m is not a multimodal model"), tautest.Say("Blind"))
	wantRun(t, withPicture(t, model).Run("tau", "-p", "@a.png", "Look"), 1, "", "not a multimodal model")
}

func TestAnOldBadImageMakesWayForThePrompts(t *testing.T) {
	model := tautest.Script(t, tautest.Fail(400, "bad image"), tautest.Fail(400, "bad image"), tautest.Say("A dot"))
	s := withPicture(t, model)
	wantRun(t, s.Run("tau", "-p", "@a.png", "Look"), 1, "", "bad image")
	wantRun(t, s.Run("tau", "-p", "-c", "@a.png", "Look again"), 0, "A dot\n", "the older ones")
	assert.Same(t, imagesIn(model.Requests()[2]), 1)
}

func TestAServerThatSaysNothingOfImagesGetsThem(t *testing.T) {
	model := tautest.Script(t, tautest.Say("A dot"))
	got := withPicture(t, nil).Run("tau", "-p", "--base-url", model.URL, "--model", "m", "@a.png", "Look")
	assert.Same(t, got.Stdout, "A dot\n")
	assert.Same(t, imagesIn(model.Requests()[0]), 1)
}

func TestAnAnswerMayHaveJSONInAString(t *testing.T) {
	s, model := withSchema(t, tautest.Use("answer", `{"value":"[1, 2.5]"}`), tautest.Use("answer", `{"value":"[1, 2]"}`))
	s.Write("schema.json", `{"type":"array","items":{"type":"integer"}}`)
	wantRun(t, s.Run("tau", "-p", "--schema", "schema.json", "Count"), 0, "[1,2]\n", "")
	assert.Contains(t, lastText(model, 1), "[1]: must be an integer")
}

func TestARefusedSchemaIsSimplifiedAndStillEnforced(t *testing.T) {
	alias := regexp.MustCompile(`first_name_\w+`)
	model := tautest.Serve(t, func(r *tautest.Request) tautest.Reply {
		if strings.Contains(string(r.Body), `"first name":`) {
			return tautest.Fail(400, "tools.4.custom.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'")
		}
		name := []string{"ada", "Ada"}[len(r.Texts("assistant"))]
		return tautest.Use("answer", fmt.Sprintf(`{%q:%q}`, alias.Find(r.Body), name))
	})
	s := tautest.NewSandbox(t, model)
	s.Write("schema.json", `{"type":"object","required":["first name"],"properties":{"first name":{"type":"string","pattern":"^[A-Z]"}}}`)
	wantRun(t, s.Run("tau", "-p", "--schema", "schema.json", "Who?"), 0, `{"first name":"Ada"}`+"\n", "refused a tool's schema")
	wantRequests(t, model, 3)

	wantRun(t, s.Run("tau", "-p", "--base-url", model.URL, "--model", "claude-x", "--schema", "schema.json", "Who?"), 0, `{"first name":"Ada"}`+"\n", "")
	wantRequests(t, model, 5)
}

func TestAnExtensionGetsDecodedArgumentsThatFitItsSchema(t *testing.T) {
	model := tautest.Script(t, tautest.Use("sum", `{"terms":"[1,true]"}`), tautest.Use("sum", `{"terms":"[1,2]"}`))
	tau := tautest.NewSandbox(t, model).RPC()
	tau.Send(`{"type":"register","tools":[{"name":"sum","description":"Adds.",` +
		`"parameters":{"type":"object","properties":{"terms":{"type":"array","items":{"type":"number"}}}}}]}`)
	tau.Must("prompt", "message", "Add")
	assert.Same(t, tau.Wait("request").Get("params.args").String(), `{"terms":[1,2]}`)
	assert.Contains(t, lastText(model, 1), "not run", "terms[1]")
}
