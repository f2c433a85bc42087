package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for args, want := range map[string]string{
		"a|--name|x|b|-q":         `["a" "b"] x true [] text`,
		"-name=x=y|--quiet=false": `[] x=y false [] text`,
		"--name|--quiet":          `[] --quiet false [] text`,
		"--tag|1|--tag|2":         `[]  false [1 2] text`,
		"--mode|json|--|--quiet":  `["--quiet"]  false [] json`,
		"-|- a list|--not a flag": `["-" "- a list" "--not a flag"]  false [] text`,
		"-h":                      "flag: help requested",
		"--name":                  "--name needs a value",
		"--nam|x":                 "unknown flag --nam",
		"-x":                      "unknown flag -x",
		"--mode|xml":              `--mode cannot be "xml": choose from text, json`,
		"--quiet=maybe":           `--quiet cannot be "maybe": it takes no value, or true or false`,
		"--timeout|5":             `--timeout cannot be "5": it takes a duration such as 90s or 10m`,
		"--turns|1.5":             `--turns cannot be "1.5": it takes a whole number`,
	} {
		f, mode := NewFlags(), "text"
		var tags []string
		name, quiet := f.String("name", "", ""), f.Bool("quiet", false, "")
		f.Alias("q", "quiet")
		f.Func("tag", "", func(tag string) error {
			tags = append(tags, tag)
			return nil
		})
		f.Func("mode", "", OneOf(&mode, "text", "json"))
		f.Duration("timeout", time.Second, "")
		f.Int("turns", 0, "")
		operands, err := f.Parse(strings.Split(args, "|"))
		got := fmt.Sprintf("%q %s %v %v %s", operands, *name, *quiet, tags, mode)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", args, got, want)
		}
	}
}

func TestReport(t *testing.T) {
	var stderr strings.Builder
	Report(&stderr, "tau", errors.New("a\x1b[2J\u009b\u202eb\n\tc"))
	Report(&stderr, "tau", fmt.Errorf("wrapped: %w", Usagef("bad")))
	if want := "tau: a\uFFFD[2J\uFFFD\uFFFDb\n\tc\ntau: wrapped: bad\nTry 'tau --help'.\n"; stderr.String() != want {
		t.Errorf("got %q", &stderr)
	}
}
