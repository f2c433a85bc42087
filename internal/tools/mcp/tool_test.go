package mcp

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"tau/internal/secret"
	"tau/loop"
	"tau/test/assert"
	"tau/test/tautest"
)

func TestNamesAreAcceptableAndDistinct(t *testing.T) {
	pool := &Pool{prefixes: map[string]string{"a": "mcp__a__", "a__b": "mcp__a__b__", "x-y": "mcp__x_y__", "x_y": "mcp__x_y__"}}
	long := strings.Repeat("n", 80)
	acceptable := regexp.MustCompile(`^mcp__\w{1,59}$`)
	seen := map[string]bool{}
	for name := range pool.prefixes {
		s := &server{pool: pool, name: name}
		for _, tool := range []string{"c", "c", "b__c", "p.q", "p/q", "é", long + "1", long + "2"} {
			s.listed = append(s.listed, toolInfo{Name: tool})
		}
		tools, _ := s.tools(false)
		for _, tool := range tools {
			if seen[tool.Name] = true; !acceptable.MatchString(tool.Name) {
				t.Errorf("providers refuse %q", tool.Name)
			}
		}
	}
	if len(seen) != 4*7 || !seen["mcp__a__c"] || !seen["mcp__a__b__c"] {
		t.Errorf("got %v", seen)
	}
}

func TestSchemasAreCompletedOrRefused(t *testing.T) {
	const oddNames = `{"properties":{"first name":{},"$top":{}}}`
	for schema, want := range map[string]string{
		``:                  `{"properties":{}}`,
		`{"type":"object"}`: `{"properties":{},"type":"object"}`,
		oddNames:            oddNames,
		`{"type":"string"}`: "its inputSchema does not describe an object",
		`"text"`:            "its inputSchema does not describe an object",
	} {
		got, err := parameters([]byte(schema))
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%s: got %s", schema, got)
		}
	}
}

func convert(t *testing.T, result string) (r loop.ToolResult, summary string) {
	var answer callResult
	if err := json.Unmarshal([]byte(result), &answer); err != nil {
		t.Fatal(err)
	}
	r = remoteTool{server: &server{name: "s"}, info: toolInfo{Name: "t"}}.label(answer.convert(&secret.Set{}))
	for _, block := range r.Content {
		summary += block.Text + block.MimeType + "|"
	}
	return r, summary
}

func TestResults(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	const png = tautest.PNG
	image := `{"type":"image","mimeType":"image/jpeg","data":"` + png + `"}`
	for content, want := range map[string]string{
		`[]`: "(no output)|",
		`[{"type":"text","text":"a"},` + image + `,{"type":"text","text":"b"}]`: "a|image/png|b|",
		`[{"type":"text","text":""}],"structuredContent":{"a":1}`:               `{"a":1}|`,
		`[{"type":"resource","resource":{"uri":"x:1","text":"inside"}}]`:        "inside|",
		`[{"type":"resource","resource":{"uri":"x:1","blob":"AA=="}}]`:          "resource x:1 was left out",
		`[{"type":"resource_link","uri":"x:1","name":"one"}]`:                   "[A link to one: x:1]|",
		`[{"type":"audio","mimeType":"audio/wav","data":"AA=="}]`:               "audio/wav was left out",
		`[{"type":"image","mimeType":"image/png","data":"AA=="}]`:               "An image was left out: it is not",
		`[{"type":"image","data":"` + png[:24] + `"}]`:                          "An image was left out: the image cannot be decoded",
	} {
		_, got := convert(t, `{"content":`+content+`}`)
		assert.Contains(t, got, want)
	}

	r, got := convert(t, `{"isError":true,"content":[`+image+`,{"type":"text","text":"`+strings.Repeat(`x\n`, 3000)+`"}]}`)
	if !r.IsError || strings.Count(got, "x\n") != 2000 || !strings.HasSuffix(got, ".log]|image/png|") {
		t.Errorf("got ...%q", got[len(got)-200:])
	}
	assert.Contains(t, string(r.Details), `{"server":"s","tool":"t","truncation":{`)
}

// Some APIs have no mark for a failed call, so the words must tell.
func TestAFailureWithNoContentSaysSo(t *testing.T) {
	_, got := convert(t, `{"isError":true,"content":[]}`)
	assert.Contains(t, got, "The tool failed")
}
