package settings

import (
	"context"
	"errors"
	"strings"
	"testing"

	"tau/test/assert"
)

func TestResolveValue(t *testing.T) {
	for value, want := range map[string]string{
		"A":                           "A",
		"$A":                          "$B",
		"x${A}y$B_2-z":                "x$Byb-z",
		"$$A $!x":                     "$A !x",
		"$1 ${} ${A%b} ${A $":         "$1 ${} ${A%b} ${A $",
		"${env:B_2} ${UNSET:-$A}":     "b $B",
		"${UNSET:-${NONE-{a}}}}":      "{a}}",
		"${env:-x} ${A:+y}":           "x y",
		"${C:-${D:-${E:-${F:-{x}}}}}": "{x}",
		"$UNSET":                      "error: the environment variable UNSET is not set",
		"!printf ' key\\r\\n'":        "key",
		"!echo hunter2; exit 3":       "error: its command failed: exit status 3",
		"!true":                       "error: its command printed nothing",
		"!yes":                        "error: its command printed more than 64 KiB",
		"!cat; echo had-nothing":      "had-nothing",
	} {
		got, err := ResolveValue(t.Context(), value, env("A", "$B", "B_2", "b"))
		if err != nil {
			got = "error: " + err.Error()
		}
		assert.Equal(t, value, got, want)
	}
}

func TestCancellingStopsTheCommand(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := ResolveValue(ctx, "!sleep 1000", env()); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}

func FuzzResolveValue(f *testing.F) {
	f.Add("a$B${C}$$${")
	f.Fuzz(func(t *testing.T, text string) {
		getenv := func(string) string { return "v" }
		if _, err := ResolveValue(t.Context(), "x"+text, getenv); err != nil {
			t.Fatal(err)
		}
		got, _ := ResolveValue(t.Context(), strings.NewReplacer("$", "$$", "!", "$!").Replace(text), getenv)
		assert.Equal(t, "escaped text", got, text)
	})
}
