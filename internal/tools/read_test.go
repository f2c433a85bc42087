package tools

import (
	"strings"
	"testing"
)

func TestReadRanges(t *testing.T) {
	p := newProject(t, "f", numbers(1, 5), "empty", "", "odd", "caf\xe9\r\nend")
	p.want("read", `{"path":"f","offset":null}`, numbers(1, 5))
	p.want("read", `{"path":"f","offset":4,"limit":2}`, "4\n5\n")
	p.want("read", `{"path":"f","offset":"2","limit":2.5}`, "2\n3\n\n[These are lines 2-3 of 5. For more, use offset=4.]")
	p.want("read", `{"path":"empty"}`, "")
	p.want("read", `{"path":"odd"}`, "caf\uFFFD\r\nend\n\n["+notUTF8Note+"]")
	p.wantError("read", `{"path":"f","offset":6}`, "offset 6 is past its last line, 5")
	p.wantError("read", `{"path":"gone"}`, "cannot read gone: no such file")
	p.wantError("read", `{"path":"."}`, "is a directory")
}

func TestReadHintAlwaysMovesOn(t *testing.T) {
	p := newProject(t, "f", numbers(1, 5), "wide", strings.Repeat("x", maxBytes+1)+"\nnext")
	p.want("read", `{"path":"f","limit":0}`, "1\n\n[These are lines 1-1 of 5. For more, use offset=2.]")
	if r := p.call("read", `{"path":"wide"}`); !strings.HasSuffix(r.text, "use offset=2.]") || !r.Truncation.FirstLineExceedsLimit {
		t.Errorf("got %q", r.text)
	}
}

func TestReadLimits(t *testing.T) {
	line := "x" + strings.Repeat("é", 20000) + "\n" // crosses the read buffer inside a character
	p := newProject(t, "fits", numbers(1, 2000), "long", numbers(1, 2500), "wide", line+line)
	p.want("read", `{"path":"fits"}`, numbers(1, 2000))
	r := p.want("read", `{"path":"long"}`, numbers(1, 2000)+"\n[These are lines 1-2000 of 2500. For more, use offset=2001.]")
	if cut := r.Truncation; cut.TruncatedBy != "lines" || cut.TotalLines != 2500 || cut.OutputLines != 2000 {
		t.Errorf("got %s, %d of %d", cut.TruncatedBy, cut.OutputLines, cut.TotalLines)
	}
	r = p.want("read", `{"path":"wide"}`, line+"\n[These are lines 1-1 of 2. For more, use offset=2.]")
	if cut := r.Truncation; cut.TruncatedBy != "bytes" || cut.TotalBytes != 2*len(line) {
		t.Errorf("got %s, %d bytes", cut.TruncatedBy, cut.TotalBytes)
	}
}
