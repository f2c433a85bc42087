//go:build external

// Package conformance plays the same conversations to Pi and tau, and compares
// what they print, ask the model and save, record by record.
//
//	go test -tags external ./test/conformance -run TestSame/abort-tool
//
// The flag -save DIR keeps the transcripts, and -against pi compares Pi with
// itself, which shows whether a script depends on timing.
//
// The scripts in testdata/same must give equal transcripts, once ids, times,
// paths and wording are masked and the rules are applied. Masked wording keeps
// the words that the script wrote in CAPITALS. Each script in
// testdata/different shows one deliberate difference. A script has a step on
// each line:
//
//	settings MEMBERS     write settings.json
//	file PATH "CONTENT"  write a file
//	start ARGS           stop, then start the program with these arguments
//	stop                 close its stdin and wait for it to exit
//	> NAME {FIELDS}      send a command and wait for its response
//	& NAME {FIELDS}      send a command and go on
//	raw LINE             send a line as it is
//	wait WHAT            wait for such an event, delta, tool output or response since the last command
//	let NAME PATH        make $NAME a string from the last response
//	model PART | PART    the model's next reply (below)
//	held                 wait until a reply holds
//	release              let that reply go on
//	sh COMMAND           run a shell command, in which $PROGRAM is pi or tau
//	only pi|tau REGEXP   that program's transcript matches and the other's does not
//
// The parts of a reply are: think "DELTA",...; say "DELTA",...; hold; call TOOL
// ARGUMENTS; cut; finish REASON; usage INPUT OUTPUT CACHED; fail STATUS MESSAGE;
// header NAME VALUE.
package conformance

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

var (
	against = flag.String("against", "tau", "the program to compare Pi with: tau or pi")
	saveDir = flag.String("save", "", "write the transcripts to this `folder`")
)

func TestSame(t *testing.T) {
	for _, s := range loadScripts(t, "same") {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			want := record(t, "pi", s, rules)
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

// record plays a script and returns the masked transcript.
func record(t *testing.T, program string, s *script, rules []rule) string {
	// In a subtest, so that raw output is logged only if the play itself fails.
	var tr *transcript
	if !t.Run(program, func(t *testing.T) { tr = play(t, program, s) }) || tr == nil {
		t.FailNow()
	}
	for _, rule := range rules {
		rule.apply(tr)
	}
	text := tr.String()
	if *saveDir != "" {
		if err := os.WriteFile(filepath.Join(*saveDir, s.name+"."+program+".txt"), []byte(s.text+"\n"+text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return text
}
