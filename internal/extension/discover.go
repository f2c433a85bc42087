package extension

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/prompt"
	"tau/internal/settings"
)

// builtinMCP is Pi's name for MCP support, in --extension and in the settings.
const builtinMCP = "builtin:mcp"

// A search collects the programs to start, in load order.
type search struct {
	Config
	found   []prompt.SourceInfo
	foreign []string // Pi's extensions, which run only inside Pi
}

// discover returns the flags' extensions, then the project's, then the user's.
// Only a fault in a flag is an error.
func discover(c Config) ([]prompt.SourceInfo, error) {
	s := search{Config: c}
	for _, path := range c.Paths {
		if strings.HasPrefix(path, "builtin:") {
			continue
		}
		if err := s.add(prompt.SourceInfo{Path: path, Source: "cli", Scope: "temporary"}); err != nil {
			return nil, fmt.Errorf("--extension: %w", err)
		}
	}
	if !c.OnlyFlags {
		s.addScope("project", c.ProjectDir, c.Listed.Project)
		s.addScope("user", c.AgentDir, c.Listed.User)
	}
	if len(s.foreign) > 0 {
		c.Warn("skipped Pi's TypeScript extensions, since tau runs only executables: " + strings.Join(s.foreign, ", "))
	}
	return s.found, nil
}

func (s *search) addScope(scope, dir string, listed []string) {
	for _, path := range listed {
		err := s.add(prompt.SourceInfo{Path: path, Source: "local", Scope: scope})
		s.warn(err)
	}
	if dir != "" {
		folder := prompt.SourceInfo{Path: filepath.Join(dir, "extensions"), Source: "auto", Scope: scope, BaseDir: dir}
		err := s.add(folder)
		s.warn(settings.Optional(err))
	}
}

func (s *search) warn(err error) {
	if err != nil {
		s.Warn("extension left out: " + err.Error())
	}
}

// add takes a program, or the programs in a folder.
func (s *search) add(source prompt.SourceInfo) error {
	info, err := os.Stat(source.Path)
	if err != nil {
		return err
	}
	if !info.IsDir() || isPiExtension(source.Path, info) {
		return s.addProgram(source, info)
	}
	dir := source.Path
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); name[0] == '.' || strings.HasSuffix(name, "~") {
			continue
		}
		source.Path = filepath.Join(dir, entry.Name())
		info, err := os.Stat(source.Path)
		if err == nil {
			err = s.addProgram(source, info)
		}
		// A folder may hold notes and data too, but a script there was meant to run.
		if !errors.Is(err, errNotExecutable) || info.Mode().IsRegular() && isScript(source.Path) {
			s.warn(err)
		}
	}
	return err
}

var errNotExecutable = errors.New("is not an executable file (see chmod +x)")

func (s *search) addProgram(source prompt.SourceInfo, info fs.FileInfo) error {
	path := source.Path
	isSame := func(other prompt.SourceInfo) bool { return settings.RealPath(other.Path) == settings.RealPath(path) }
	switch {
	case source.Source != "cli" && s.Listed.Excludes(path), slices.ContainsFunc(s.found, isSame):
	case isPiExtension(path, info):
		s.foreign = append(s.foreign, path)
	case !info.Mode().IsRegular() || info.Mode()&0o111 == 0:
		return fmt.Errorf("%s %w", path, errNotExecutable)
	default:
		source.Origin = "top-level"
		s.found = append(s.found, source)
	}
	return nil
}

func isPiExtension(path string, info fs.FileInfo) bool {
	if info.IsDir() {
		return slices.ContainsFunc([]string{"index.ts", "index.js"}, func(name string) bool {
			_, err := os.Stat(filepath.Join(path, name))
			return err == nil
		})
	}
	return slices.Contains([]string{".ts", ".js"}, filepath.Ext(path)) && info.Mode().IsRegular() && !isScript(path)
}

func isScript(path string) bool {
	return strings.HasPrefix(strings.TrimPrefix(firstLine(path), bom), "#!")
}

const bom = "\uFEFF"

// firstLine returns as much of a file's first line as a #! line can hold.
func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.Read(head)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	return line
}

// mcpFiles returns the mcp.json files to read. A later one wins.
func mcpFiles(c Config) (files []string, err error) {
	if c.NoMCP {
		return nil, nil
	}
	if !c.OnlyFlags && !c.Listed.Excludes(builtinMCP) || slices.Contains(c.Paths, builtinMCP) {
		files = append(files, filepath.Join(c.AgentDir, "mcp.json"))
		if c.ProjectDir != "" {
			files = append(files, filepath.Join(c.ProjectDir, "mcp.json"))
		}
	}
	for _, path := range c.MCPConfigs {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("--mcp-config: %w", err)
		}
	}
	return append(files, c.MCPConfigs...), nil
}
