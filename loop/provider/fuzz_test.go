package provider

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"tau/loop"
	"tau/test/assert"
)

// FuzzStream checks that whatever a server sends gives ordered deltas and either
// a classified error or a reply that can be saved and sent to every API.
func FuzzStream(f *testing.F) {
	for i, format := range formats {
		f.Add(uint8(i), format.callTools(f))
		f.Add(uint8(i), format.say(`\ud83d`, `\ude00`, testKey[:9], testKey[9:]))
	}
	f.Add(uint8(0), eventsOf(chatDelta(`{"reasoning_details":[{"type":"reasoning.text","text":"a","index":0,"id":1,"signature":"s"},{"type":"b"}]}`),
		chatDelta(`{"content":[{"thinking":[{"text":"a"}]},{"text":"b"}]}`), chat.close))
	f.Fuzz(func(t *testing.T, api uint8, text string) {
		log := deltaLog{t: t}
		m, err := formats[int(api)%len(formats)].decode(t.Context(), strings.NewReader(text), log.emit)
		if _, classified := errors.AsType[*loop.ProviderError](err); err != nil && !classified {
			t.Fatalf("unclassified error %v", err)
		}
		toJSON(m) // panics unless it is valid
		if err != nil {
			return
		}
		assert.Equal(t, "a block never ended", slices.Contains(log.ends, nil), false)
		for _, next := range formats {
			body := encoded(t, newClient(), next.request("", loop.UserMessage("Hi"), m))
			if toJSON(json.RawMessage(body)); next.api != m.API { // its own ids and items go back to a server as they came
				assert.Equal(t, next.name+" would refuse", next.check(body), nil)
			}
		}
	})
}

func FuzzErrorBody(f *testing.F) {
	f.Add(gatewayPage)
	f.Add(`[{"error":{"code":429,"message":"a","details":[{"retryDelay":"1s"}],"metadata":{"raw":"b"}}}]`)
	f.Fuzz(func(t *testing.T, body string) {
		err := serverError(0, []byte(body))
		if err.Message == "" || verdict(err.ProviderError) == "both" || err.RetryAfter < 0 || err.RetryAfter > maxRetryAfter {
			t.Errorf("%#v", err)
		}
	})
}
