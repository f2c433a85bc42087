package config

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// llama-server hangs up after a stream without saying that it will.
func TestKeptConnectionThatWasClosedCostsNoRetry(t *testing.T) {
	var used sync.Map
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		if _, again := used.LoadOrStore(r.RemoteAddr, true); again {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: ", strings.Join(helloByPath["/chat/completions"], "\n\ndata: "), "\n\n")
	})
	u := newUser(t)
	u.configure("settings.json", `{"retry": {"enabled": false}}`)
	if r := u.Run("tau", "--base-url", url, "--model", "m", "-p", "One", "Two", "Three"); r.Code != 0 || r.Stderr != "" {
		t.Errorf("got %+v", r)
	}
}
