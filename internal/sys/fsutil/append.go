package fsutil

import (
	"io"
	"os"
)

// AppendLine adds a line to a file that is open for reading and appending, in one write. If a killed
// writer has left part of a line there, it ends that one first, so that the damage does not spread.
func AppendLine(file *os.File, line []byte) error {
	last := []byte{'\n'}
	if size, _ := file.Seek(0, io.SeekEnd); size > 0 {
		_, _ = file.ReadAt(last, size-1) // the file may have been emptied since
	}
	if last[0] != '\n' {
		line = append([]byte{'\n'}, line...)
	}
	_, err := file.Write(append(line, '\n'))
	return err
}
