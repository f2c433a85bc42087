//go:build external

package conformance

import (
	"flag"
	"os"
	"regexp"
	"testing"
)

var (
	against = flag.String("against", "tau", "the program to compare Pi with: tau or pi")
	update  = flag.Bool("update", false, "rewrite the outlines from what Pi does")
)

func TestSame(t *testing.T) {
	for _, s := range loadScripts(t, "same") {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			want := record(t, "pi", s, rules)
			if *update {
				if err := os.WriteFile(outlinePath(s), []byte(outline(t, want)), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			checkOutline(t, s, "Pi", want)
			if got := record(t, *against, s, rules); got != want {
				t.Errorf("testdata/same/%s.txt: - Pi, + %s\n%s", s.name, *against, diff(want, got))
			}
		})
	}
}

func TestDifferent(t *testing.T) {
	for _, s := range loadScripts(t, "different") {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			claims := s.all("only")
			if len(claims) == 0 {
				t.Fatal("the script claims no difference")
			}
			for _, program := range []string{"pi", *against} {
				text := record(t, program, s, nil)
				for _, claim := range claims {
					who, pattern := cutWord(claim.rest)
					if got := regexp.MustCompile(pattern).MatchString(text); got != (who == program) {
						t.Errorf("%s.txt:%d: only %s, but the match for %s is %t in:\n%s", s.name, claim.line, claim.rest, program, got, text)
					}
				}
			}
		})
	}
}
