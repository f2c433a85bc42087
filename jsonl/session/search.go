package session

import (
	"bytes"
	"io"

	"tau/jsonl"
)

// scanAndFilter indexes the file while a second goroutine finds the lines that fail keep.
func (s *Session) scanAndFilter(keep func(line []byte) bool) error {
	s.validateOnUse = true
	file := io.NewSectionReader(s.file, 0, s.fileInfo.Size())
	found := make(chan []bool)
	go func() { found <- ruleOut(file, keep) }()
	err := s.scan()
	ruledOut := <-found
	for n := range s.index.count {
		at := s.index.at(n)
		at.ruledOut = int(at.line) < len(ruledOut) && ruledOut[at.line]
	}
	return err
}

// ruleOut says of each line, by its number, whether it fails keep. It spares a line that may
// be cut short, so that the damage is reported, or the rest is searched if it has since been written.
func ruleOut(file *io.SectionReader, keep func(line []byte) bool) (ruledOut []bool) {
	buffered, release := buffer(file)
	defer release()
	lines := jsonl.NewReader(buffered, maxEntry)
	for {
		line, err := lines.Next()
		if err != nil {
			return ruledOut
		}
		isWhole := bytes.HasSuffix(line, []byte("}")) && lines.Offset()+int64(len(line)) < file.Size()
		ruledOut = append(ruledOut, make([]bool, lines.Line()-len(ruledOut))...) // for blank lines
		ruledOut = append(ruledOut, isWhole && !keep(line))
	}
}
