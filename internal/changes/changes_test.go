package changes

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"tau/internal/sessions"
	"tau/internal/text/diff"
	"tau/jsonl/session"
)

func versionOf(text string) Version { return Version{Regular, BlobID([]byte(text), false)} }

// stepTo records a change by its patch alone, as for a committed file.
func stepTo(by Author, old, new string) step {
	f := &File{Path: "f", Old: versionOf(old), New: versionOf(new), Patch: Compare([]byte(old), []byte(new))}
	return step{File: f, by: by}
}

func TestTheUsersEditsAreLeftOutUnlessTheAgentBuiltOnThem(t *testing.T) {
	// Each text has a letter for a line. An upper-case author is the agent.
	for _, c := range []struct{ history, want, note string }{
		{"abcdef A:aXcdef u:aXcYef A:aXcYeZ", "aXcdeZ", ""},
		{"abc A:aXbc u:abc A:aXbc", "aXbc", ""},
		{"abc A:aXc u:aYc A:aZc", "aZc", ""},
		{"abc A:Xbc u:XbYYc A:XbYZYc", "XbZc", ""},
		{"abc A:Xbc u:XbcUV A:XbcUW", "XbcUW", noteMixed},
		{"abc u:Uabc A:UabX u:UVabX", "UabX", ""},
	} {
		lines := func(letters string) string { return strings.Join(strings.Split(letters, ""), "\n") + "\n" }
		words := strings.Fields(c.history)
		text := lines(words[0])
		start := ""
		var steps []step
		for _, word := range words[1:] {
			by := map[byte]Author{'A': Agent, 'u': User}[word[0]]
			if by == Agent && start == "" {
				start = text
			}
			steps = append(steps, stepTo(by, text, lines(word[2:])))
			text = lines(word[2:])
		}
		f := cmp.Or(netChange(steps, NewStore()), &FileDiff{})
		if got, _ := diff.Patch(start, f.Hunks, false); got != lines(c.want) || f.Note != c.note {
			t.Errorf("%s: got %q with the note %q, want %s", c.history, got, f.Note, c.want)
		}
	}
}

func TestPatchesJoinWithoutTheFile(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		some := func(n int) (lines []string) {
			for range n {
				lines = append(lines, fmt.Sprintln(random.IntN(6)))
			}
			return lines
		}
		lines := some(1 + random.IntN(60))
		start := strings.Join(lines, "")
		text := start
		var steps []step
		for range 6 {
			at := random.IntN(len(lines) + 1)
			lines = slices.Replace(lines, at, min(len(lines), at+random.IntN(3)), some(random.IntN(3))...)
			next := strings.TrimSuffix(strings.Join(lines, ""), []string{"", "", "\n"}[random.IntN(3)])
			steps = append(steps, stepTo(Agent, text, next))
			text = next
		}
		f := cmp.Or(netChange(steps, NewStore()), &FileDiff{})
		forward, _ := diff.Patch(start, f.Hunks, false)
		backward, _ := diff.Patch(text, f.Hunks, true)
		if forward != text || backward != start {
			t.Fatalf("seed %d: %q to %q is not\n%s", seed, start, text, f.Hunks)
		}
	}
}

func TestAStoreGivesOnlyWhatMatchesItsID(t *testing.T) {
	change := stepTo(Agent, "a\n", "b\n").File
	change.Patch = strings.Replace(change.Patch, "+b", "+[redacted]", 1)
	store := NewStore(&Record{Files: []*File{change}})
	if data, ok := store.Content(change.New, []byte("a\n")); ok {
		t.Errorf("got %q", data)
	}
}

// FuzzRecords reads three records of one branch in every way that needs no disk.
func FuzzRecords(f *testing.F) {
	encode := func(s step) string {
		data, _ := (&Record{By: s.by, Call: "c", Files: []*File{s.File}}).Encode()
		return string(data)
	}
	binary := step{by: Agent, File: &File{Path: "\xff", New: versionOf("\x00"), NewData: []byte{0}}}
	f.Add(encode(stepTo(Agent, "a\nb\n", "a\nc")), encode(stepTo(User, "a\nc", "d\na\nc")), encode(stepTo(Agent, "d\na\nc", "")))
	f.Add(encode(binary), `{"by":"user","base":{"commit":"--x","dir":".."}}`, `{"by":"agent","folders":["x"],"failure":"y"}`)
	delta := step{by: Agent, File: &File{Path: "\xff", Old: binary.New, New: versionOf("\x00\x01"), Delta: diff.Delta([]byte{0}, []byte{0, 1})}}
	f.Add(encode(binary), encode(delta), `{"by":"agent","files":[{"path":"f","ignored":true,"filtered":true,"oldPerm":384,"omitted":"z"}]}`)
	f.Add(`{"by":"agent","uncertain":"job","jobs":true,"head":{"commit":"c","branch":"refs/heads/b"},"folderPerms":[{"path":"d","perm":448}]}`,
		`{"by":"agent","touched":["x"],"removed":["y"],"uncovered":["z"],"ignored":"i","fingerprints":[1]}`,
		`{"by":"user","base":{"noGit":"why","crlf":["f"],"allBut":true}}`)
	f.Add(`{"by":"agent","files":[null]}`, `null`, `[]`)
	f.Fuzz(func(t *testing.T, first, second, third string) {
		s := session.New("", session.NewHeader("/project"))
		for _, data := range []string{`{"by":"user","base":{}}`, first, second, third} {
			entry := &session.Entry{Type: session.TypeCustom, CustomType: sessions.TypeChanges, Data: []byte(data)}
			s.Append(entry) // it refuses what is not JSON
		}
		log := Read(s)
		log.TurnLine(s.Leaf())
		log.VersionsAt(s.Leaf(), NewState(log.At(s.Leaf())...), s.Leaf())
		log.ClosestTo(map[Path]Version{"f": {}}, s.Leaf())
		d, err := log.Diff("", s.Leaf())
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range d.Files {
			if err := CheckPaths(file.Path); err != nil {
				t.Error(err)
			}
			patch := file.Patch()
			if !utf8.ValidString(patch) || strings.Count("\n"+patch, "\ndiff --git ") != len(file.pieces) {
				t.Errorf("the patch is %q", patch)
			}
		}
	})
}
