package session

import (
	"bytes"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"tau/jsonl"
)

// ReadWhere is [Read] for a search. [Session.Entries] then passes over entries
// whose stored line fails keep, and damage inside such a line may go unreported.
// keep is only a way to save time: it is not used on older formats or pipes. It
// is called on another goroutine, and must not hold on to its argument.
func ReadWhere(path string, keep func(line []byte) bool) (*Session, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return Read(path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s, err := openHeader(path, newPythonIndex(filepath.Dir(path)))
	if err != nil {
		return nil, err
	}
	size := s.identity.Size()
	sifted := make(chan *sieve, 1)
	if s.format == formatCurrent {
		s.checkLate = true
		file := io.NewSectionReader(s.file, 0, size)
		go func() { sifted <- sift(file, keep) }()
	} else {
		sifted <- nil
	}
	err = s.scan(size)
	s.sieve = <-sifted
	if err != nil {
		s.Close()
		return nil, s.fail("read", err)
	}
	return s, nil
}

// A sieve knows which lines at the start of a file are worth decoding.
type sieve struct {
	kept []int64 // their offsets, in order
	end  int64   // it knows nothing of the lines after this offset
}

// sift also keeps a line that is plainly cut short, so that it is reported.
func sift(file io.Reader, keep func(line []byte) bool) *sieve {
	buffered, release := buffer(file)
	defer release()
	lines := jsonl.NewReader(buffered, maxEntry)
	s := &sieve{}
	for {
		line, err := lines.Next()
		if err != nil {
			return s
		}
		s.end = lines.Offset()
		if !bytes.HasSuffix(line, []byte("}")) || keep(line) {
			s.kept = append(s.kept, lines.Offset())
		}
	}
}

// sifted yields those of nodes that the session's sieve, if it has one, lets through.
func (s *Session) sifted(nodes iter.Seq[int32]) iter.Seq[int32] {
	if s.sieve == nil {
		return nodes
	}
	return func(yield func(int32) bool) {
		for n := range nodes {
			offset := s.index.at(n).offset
			_, kept := slices.BinarySearch(s.sieve.kept, offset)
			if (kept || offset > s.sieve.end) && !yield(n) {
				return
			}
		}
	}
}
