package faults

import (
	"encoding/binary"
	"flag"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"

	"tau/test/assert"
	"tau/test/tautest"
)

// This file, peers_test.go and the other files with "limits" in their names go just past the limits in docs/limits.md.

var slowLimits = flag.Bool("slow-limits", false, "also try the limits that take many seconds to reach")

func slow(t *testing.T) {
	if skipUnderRace(t); !*slowLimits {
		t.Skip("it needs -slow-limits")
	}
}

// list joins n copies of text with commas, with a new number for each %d.
func list(n int, text string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(text, "%d", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func fill(n int) string { return strings.Repeat("x", n) }

func pngFile(width, height int) string {
	var file strings.Builder
	png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height)))
	return file.String()
}

// pngClaiming returns a tiny image whose header claims a size.
func pngClaiming(width, height uint32) string {
	data := []byte(pngFile(1, 1))
	binary.BigEndian.PutUint32(data[16:], width)
	binary.BigEndian.PutUint32(data[20:], height)
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	return string(data)
}

const sessionHeader = `{"type":"session","version":3,"id":"s","timestamp":"2025-01-01T00:00:00.000Z","cwd":"."}` + "\n"

// Each case writes one file, which "~/" puts in the agent dir, and runs tau in print mode.
func TestLimitsOfFiles(t *testing.T) {
	t.Parallel()
	withKey := func(key string) string {
		return `{"mock":{"type":"api_key","key":"` + key + `"}}`
	}
	for _, c := range []struct {
		name, path, content string
		size                int64 // if set, zeros follow the content
		args, want          string
		code                int
		slow                bool
	}{
		{name: "attachment", path: "big", size: 16*MiB + 1, args: "@big", want: "big: it is over the limit of 16 MiB", code: 1},
		{name: "endless attachment", args: "@/dev/zero", want: "/dev/zero: it is over the limit of 16 MiB", code: 1},
		{name: "attached image", path: "a.webp", content: "RIFF....WEBPVP8 ", size: 3456*KiB + 1, args: "@a.webp", want: "the limit is 3.375 MiB", code: 1},
		{name: "session id", args: "--session-id " + fill(129), want: "up to 128", code: 2},
		{name: "settings.json", path: "~/settings.json", size: 4*MiB + 1, want: "4 MiB", code: 1},
		{name: "models.json", path: "~/models.json", size: 4*MiB + 1, want: "4 MiB", code: 1},
		{name: "auth.json", path: "~/auth.json", size: 4*MiB + 1, want: "4 MiB", code: 1},
		{name: "mcp.json", path: "~/mcp.json", size: 4*MiB + 1, want: "4 MiB"},
		{name: "number", path: "~/settings.json", content: `{"retry":{"maxRetries":1000000000001}}`, want: "0 to 10^12", code: 1},
		{name: "providers", path: "~/models.json", content: `{"providers":{` + list(1001, `"p%d":{}`) + `}}`, want: "1000 providers", code: 1},
		{name: "models", path: "~/models.json", content: `{"providers":{"mock":{"models":[` + list(5001, `{"id":"m%d"}`) + `]}}}`, want: "limit of 5000", code: 1},
		{name: "key command output", path: "~/auth.json", content: withKey("!yes"), want: "more than 64 KiB", code: 1},
		{name: "key command time", path: "~/auth.json", content: withKey("!sleep 100"), want: "did not finish in 10s", code: 1, slow: true},
		{name: "AGENTS.md", path: "AGENTS.md", size: MiB + 1, want: "1 MiB"},
		{name: "skill", path: "~/skills/big/SKILL.md", content: "---\ndescription: Big\n---\n", size: MiB + 1, want: "1 MiB"},
		{name: "template", path: "~/prompts/big.md", size: MiB + 1, args: "/big", want: "1 MiB"},
		{name: "template expansion", path: "~/prompts/many.md", content: strings.Repeat("$1", 16*KiB+1), args: "/many\t" + fill(KiB), want: "limit of 16 MiB", code: 1},
		{name: "MCP timeout", path: "~/mcp.json", content: `{"mcpServers":{"s":{"command":"true","timeout":86401}}}`, want: "at most 86400"},
		{name: "session header", path: "s.jsonl", content: `{"x":"` + fill(MiB) + `",` + sessionHeader[1:], args: "--session s.jsonl", want: "1 MiB", code: 1},
		{name: "entry id", path: "s.jsonl", content: sessionHeader + object("type", "custom", "id", fill(257)) + "\n", args: "--session s.jsonl", want: "256 bytes"},
		{name: "entry", path: "s.jsonl", content: sessionHeader, size: int64(len(sessionHeader)) + 128*MiB + 1, args: "--session s.jsonl", want: "s.jsonl:2: the line is longer than 128 MiB", slow: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if t.Parallel(); c.slow {
				slow(t)
			}
			box := tautest.NewSandbox(t, agreeable(t))
			if path := strings.Replace(c.path, "~", box.AgentDir, 1); path != "" {
				sparse(t, box, path, c.content, max(c.size, int64(len(c.content))))
			}
			args := strings.FieldsFunc(c.args+" Go", func(r rune) bool { return r == ' ' })
			cmd := cappedCommand(t, box, args...)
			output, _ := cmd.CombinedOutput()
			if assert.Contains(t, string(output), c.want); cmd.ProcessState.ExitCode() != c.code {
				t.Errorf("%s, want %d: %.300s", cmd.ProcessState, c.code, output)
			}
		})
	}
}

func TestLimitOfStdin(t *testing.T) {
	t.Parallel()
	cmd := cappedCommand(t, tautest.NewSandbox(t, agreeable(t)), "-p")
	cmd.Stdin = strings.NewReader(fill(16*MiB + 1))
	output, _ := cmd.CombinedOutput()
	assert.Contains(t, string(output), "over the limit of 16 MiB")
	assert.Equal(t, "the exit status", cmd.ProcessState.ExitCode(), 1)
}

func TestLimitOfSkillSearch(t *testing.T) {
	t.Parallel()
	slow(t)
	box := tautest.NewSandbox(t, agreeable(t))
	for i := range 10_001 {
		box.Write(fmt.Sprint("skills/many/", i, ".md"), "")
	}
	output, _ := cappedCommand(t, box, "--skill", "skills", "Go").CombinedOutput()
	assert.Contains(t, string(output), "limit of 10000 files and folders", "Fine.")
}

func TestLimitOfSkillDescription(t *testing.T) {
	t.Parallel()
	model := agreeable(t)
	box := tautest.NewSandbox(t, model)
	box.Write(box.AgentDir+"/skills/long/SKILL.md", "---\ndescription: "+fill(1025)+"\n---\n")
	wantAnswer(t, capped(t, box))
	if system := model.Requests()[0].System(); !strings.Contains(system, fill(1020)) || strings.Contains(system, fill(1025)) {
		t.Errorf("the description is not cut at its limit:\n%s", system)
	}
}

func TestLimitsOfCommands(t *testing.T) {
	t.Parallel()
	skipUnderRace(t)
	tau := capped(t, tautest.NewSandbox(t, agreeable(t)))
	const head, tail = `{"type":"get_state","x":"`, `"}`
	longest := head + fill(16*MiB-len(head+tail)) + tail
	for _, c := range []struct{ line, want string }{
		{longest, `"success":true`},
		{" " + longest, "line 2 is too long: the limit is 16 MiB"},
		{`{"type":"get_state","x":` + strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000) + "}", "exceeded max depth"},
	} {
		tau.Send(c.line)
		assert.Contains(t, tau.Wait("response").String(), c.want)
	}
	wantAnswer(t, tau)
	wantPeakUnder(t, tau, 160*MiB)
}

func TestLimitsOfTools(t *testing.T) {
	t.Parallel()
	file := func(content string, size int64) func(*testing.T, *tautest.Sandbox) {
		return func(t *testing.T, box *tautest.Sandbox) { sparse(t, box, "f", content, max(size, int64(len(content)))) }
	}
	files := func(n int) func(*testing.T, *tautest.Sandbox) {
		return func(t *testing.T, box *tautest.Sandbox) {
			for i := range n {
				box.Write(fmt.Sprint(i), "")
			}
		}
	}
	const f = `{"path":"f"}`
	for _, c := range []toolCase{
		{"read lines", "read", f, file(strings.Repeat("x\n", 2001), 0), "1-2000"},
		{"read bytes", "read", f, file(strings.Repeat(fill(KiB-1)+"\n", 50)+"xx", 0), "1-50 "},
		{"image file", "read", f, file(pngFile(1, 1), 32*MiB+1), "limit of 32 MiB"},
		{"image to shrink", "read", f, file(pngFile(2001, 1), 0), "at most 2000 pixels"},
		{"image pixels", "read", f, file(pngClaiming(8000, 8001), 0), "too many to shrink"},
		{"image side", "read", f, file(pngClaiming(65537, 1), 0), "too many to shrink"},
		{"edit", "edit", editOf("f"), file("first", 64*MiB+1), "limit of 64 MiB"},
		{"bash lines", "bash", `{"command":"seq 2001"}`, nil, "lines 2-2001 of 2001"},
		{"bash bytes", "bash", `{"command":"printf %51201s x"}`, nil, "last 50 KiB"},
		{"bash timeout", "bash", `{"command":"true","timeout":2147484}`, nil, "at most 2147483"},
		{"grep matches", "grep", `{"pattern":"x"}`, file(strings.Repeat("x\n", 101), 0), "100 "},
		{"grep line", "grep", `{"pattern":"x"}`, file(fill(501), 0), "cut at 500"},
		{"find paths", "find", `{"pattern":"*"}`, files(1001), "1000 "},
		{"ls names", "ls", `{}`, files(501), "500 "},
		{"ignore file", "find", `{"pattern":"f"}`, func(t *testing.T, box *tautest.Sandbox) {
			box.Write(".gitignore", "found\n#"+fill(MiB))
			box.Write("found/f", "")
		}, "found/f"},
		{"glob size", "find", object("pattern", fill(4*KiB+1)), nil, "limit of 4 KiB"},
		{"glob alternatives", "find", object("pattern", "{"+list(1025, "x")+"}"), nil, "too many alternatives"},
	} {
		t.Run(c.name, c.run)
	}
}

func TestLimitOfSavedOutput(t *testing.T) {
	t.Parallel()
	slow(t)
	var tau *tautest.Client
	_, result := callTool(t, func(box *tautest.Sandbox) *tautest.Client {
		tau = capped(t, box)
		return tau
	}, "bash", object("command", fmt.Sprint("yes ", fill(99), " | head -c ", 256*MiB+1)))
	assert.Contains(t, result.Text("details.fullOutputError"), "only the first 256 MiB")
	saved, err := os.Stat(result.Text("details.fullOutputPath"))
	if assert.NoError(t, err); saved.Size() != 256*MiB {
		t.Errorf("%d bytes were saved", saved.Size())
	}
	wantPeakUnder(t, tau, 64*MiB)
}

func TestLimitOfDiff(t *testing.T) {
	t.Parallel()
	box, result := callTool(t, func(box *tautest.Sandbox) *tautest.Client {
		box.Write("f", "first"+fill(MiB/2))
		return capped(t, box)
	}, "edit", editOf("f"))
	if diff := result.Text("details.diff"); len(diff) > MiB+8 || !strings.HasSuffix(diff, "...") {
		t.Errorf("a diff of %d bytes was not cut", len(diff))
	}
	if box.Read("f") != "1st"+fill(MiB/2) {
		t.Error("the edit was not made")
	}
}
