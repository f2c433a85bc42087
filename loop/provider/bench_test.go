package provider

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"tau/loop"
)

const argumentPiece = `some text\\n and `

// longCall returns a reply that calls a tool with one argument of many pieces.
func (f wireFormat) longCall(pieces int) string {
	var open, delta string
	switch f.api {
	case APIChat:
		open, delta = chatCalls(`{"index":0,"id":"a","function":{"name":"write"}}`), chatCalls(`{"index":0,"function":{"arguments":"%s"}}`)
	case APIAnthropic:
		open = `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"write"}}`
		delta = `{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"%s"}}`
	case APIResponses:
		open = `{"type":"response.output_item.added","output_index":0,"item":{"type":"function_call","call_id":"a","name":"write"}}`
		delta = `{"type":"response.function_call_arguments.delta","output_index":0,"delta":"%s"}`
	default: // Gemini sends a call whole
		return eventsOf(`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"write","args":{"a":"`+
			strings.Repeat(argumentPiece, pieces)+`"}}}]}}]}`, f.close)
	}
	f.open, f.delta = open, delta
	return f.say(slices.Concat([]string{`{\"a\":\"`}, slices.Repeat([]string{argumentPiece}, pieces), []string{`\"}`})...)
}

func (f wireFormat) longText(pieces int) string {
	return f.say(slices.Repeat([]string{" word"}, pieces)...)
}

func (f wireFormat) mustDecode(t testing.TB, stream string) {
	m, err := f.decode(t.Context(), strings.NewReader(stream), func(loop.Delta) {})
	if err != nil || m.Content[0].ArgumentsError != "" {
		t.Fatal(err, m.Content)
	}
}

func TestDeltasAllocateNothing(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		for _, reply := range []func(int) string{f.longText, f.longCall} {
			allocations := func(stream string) float64 { return testing.AllocsPerRun(1, func() { f.mustDecode(t, stream) }) }
			// The reply's buffers double a few times.
			if more := allocations(reply(5100)) - allocations(reply(100)); more > 50 {
				t.Errorf("5,000 more deltas took %v more allocations", more)
			}
		}
	})
}

func TestALaterRequestMakesLittleGarbage(t *testing.T) {
	eachFormat(t, func(t *testing.T, f wireFormat) {
		client, req := newClient(), f.longConversation()
		var before, after runtime.MemStats
		for range 3 { // the first two fill the working memory
			q, _ := client.prepare(req)
			runtime.ReadMemStats(&before)
			q.body()
			runtime.ReadMemStats(&after)
		}
		if perTurn := (after.TotalAlloc - before.TotalAlloc) / 1000; perTurn > 64 {
			t.Errorf("the request allocated %d bytes for each turn", perTurn)
		}
	})
}

// benchmarkPieces reports the time per piece, which must not grow with their number.
func benchmarkPieces(b *testing.B, reply func(wireFormat, int) string) {
	for _, f := range formats {
		for _, pieces := range []int{1000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", f.name, pieces), func(b *testing.B) {
				stream := reply(f, pieces)
				b.ReportAllocs()
				for b.Loop() {
					f.mustDecode(b, stream)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*pieces), "ns/piece")
			})
		}
	}
}

func BenchmarkTextDeltas(b *testing.B) { benchmarkPieces(b, wireFormat.longText) }

func BenchmarkLongArgument(b *testing.B) { benchmarkPieces(b, wireFormat.longCall) }

// longConversation returns a request of 1,000 tool turns and 4 MB.
func (f wireFormat) longConversation() *loop.Request {
	req := f.request("")
	for i := range 1000 {
		call := loop.Block{Type: loop.BlockToolCall, ID: fmt.Sprint("call_", i), Name: "read", Arguments: []byte(`{"path":"a.go"}`)}
		reply := &loop.Message{Role: loop.RoleAssistant, Content: []loop.Block{loop.Text("Reading."), call}}
		req.Messages = append(req.Messages, reply, resultOf(call, loop.Text(strings.Repeat("\tfmt.Println(\"Hi!\")\n", 200))))
	}
	return req
}

// BenchmarkRequestBody builds a long request on its first turn after a resume, and on any later one.
func BenchmarkRequestBody(b *testing.B) {
	for _, f := range formats {
		req := f.longConversation()
		warm := newClient()
		run := func(name string, client func() *Client) {
			b.Run(f.name+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					c := client()
					q, _ := c.prepare(req)
					q.body()
				}
			})
		}
		run("first", newClient)
		encoded(b, warm, req)
		run("later", func() *Client { return warm })
	}
}
