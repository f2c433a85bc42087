// Command floor is the least that a Go program can do in tau's place. It links
// net/http and answers each line at once; given a file, it first scans that.
package main

import (
	"bufio"
	"bytes"
	"log"
	"net/http"
	"os"
)

func main() {
	if len(os.Args) > 2 {
		http.Get(os.Args[2]) // never reached, but keeps the client linked
	}
	if len(os.Args) > 1 {
		file, err := os.Open(os.Args[1])
		if err != nil {
			log.Fatal(err)
		}
		buffer := make([]byte, 256<<10)
		for n := 1; n > 0; n, _ = file.Read(buffer) {
			bytes.Count(buffer[:n], []byte("\n"))
		}
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		os.Stdout.WriteString(`{"type":"response","success":true}` + "\n")
	}
}
