// Gencatalog rewrites catalog.tsv from the model data in the npm package
// @earendil-works/pi-ai, whose chat models can all call tools.
//
//	scripts/install-tools node && go generate ./internal/models
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/loop"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: gencatalog OUTPUT DATA-DIR PROVIDER...")
	}
	var lines []string
	for _, provider := range os.Args[3:] {
		more, err := readProvider(filepath.Join(os.Args[2], provider+".json"))
		if err != nil {
			log.Fatal(err)
		}
		lines = append(lines, more...)
	}
	slices.Sort(lines)
	if err := os.WriteFile(os.Args[1], []byte(strings.Join(lines, "")), 0o644); err != nil {
		log.Fatal(err)
	}
}

func readProvider(path string) ([]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var byAPI map[string]map[string]struct {
		loop.Model
		Type string `json:"type"`
	}
	if err := json.Unmarshal(data, &byAPI); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var lines []string
	for _, entries := range byAPI {
		for _, entry := range entries {
			if entry.Type != "chat" {
				continue
			}
			details, err := json.Marshal(entry.Model)
			if err != nil {
				return nil, err
			}
			lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%s\n", entry.Provider, entry.ID, entry.Name, details))
		}
	}
	return lines, nil
}
