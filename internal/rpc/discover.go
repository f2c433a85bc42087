package rpc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/protocol"
	"tau/internal/settings"
	"tau/internal/sys/fsutil"
	"tau/internal/tools/mcp"
)

// builtinMCP is Pi's name for MCP support, in --extension and in the settings.
const builtinMCP = "builtin:mcp"

// fromFlag is the source of an extension that --extension names.
const fromFlag = "cli"

// An ExtensionConfig says which extensions and MCP servers to run, and where.
type ExtensionConfig struct {
	Cwd        string
	AgentDir   string
	ProjectDir string         // "" unless the project is trusted
	Listed     settings.Paths // from the settings
	Env        []string       // the whole environment of each program

	Paths      []string    // from --extension, absolute
	MCPConfigs []string    // from --mcp-config
	MCPServers []mcp.Entry // from the editor
	OnlyFlags  bool        // run nothing from folders or settings
	NoMCP      bool

	Sandboxed func() bool            // whether the model has run in a sandbox
	Writable  func(path string) bool // whether it could write path from there
}

// mayBeTamperedWith reports whether starting the programs could run, outside the sandbox,
// something that the model wrote inside it. An MCP server starts in the project, and
// its command may name any file there.
func (c ExtensionConfig) mayBeTamperedWith() bool {
	if !c.Sandboxed() {
		return false
	}
	_, err := os.Stat(filepath.Join(c.AgentDir, "mcp.json"))
	hasMCP := !c.NoMCP && (err == nil || len(c.MCPConfigs)+len(c.MCPServers) > 0)
	if c.ProjectDir != "" || hasMCP {
		return true
	}
	paths := slices.Concat(c.Paths, c.Listed.User, []string{filepath.Join(c.AgentDir, "extensions")})
	for _, dir := range paths {
		entries, _ := os.ReadDir(dir) // most are programs, not folders of them
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return slices.ContainsFunc(paths, c.Writable)
}

// A search collects the extensions to start: first those of the flags, then the
// project's, then the user's.
type search struct {
	ExtensionConfig
	warn          func(string)
	inLoadOrder   []protocol.SourceInfo
	notExecutable map[string]bool // by path; these are in inLoadOrder too
	typeScript    []string        // Pi's extensions, which run only inside Pi
}

func newSearch(c ExtensionConfig, warn func(string)) *search {
	return &search{ExtensionConfig: c, warn: warn, notExecutable: map[string]bool{}}
}

func (s *search) programs() int { return len(s.inLoadOrder) - len(s.notExecutable) + len(s.typeScript) }

func (s *search) addFlags() error {
	for _, path := range s.Paths {
		if strings.HasPrefix(path, "builtin:") {
			continue
		}
		err := s.add(protocol.SourceInfo{Path: path, Source: fromFlag, Scope: "temporary"})
		if err != nil {
			return fmt.Errorf("--extension: %w", err)
		}
	}
	if len(s.typeScript) > 0 {
		s.warn("--extension: skipped Pi's TypeScript extensions, since tau runs only executables: " +
			strings.Join(s.typeScript, ", ") + "; tools run without them")
		s.typeScript = nil
	}
	return nil
}

// addFolders turns problems into warnings, since the user did not ask for these by name.
func (s *search) addFolders() {
	if !s.OnlyFlags {
		s.addScope("project", s.ProjectDir, s.Listed.Project)
		s.addScope("user", s.AgentDir, s.Listed.User)
	}
	if len(s.typeScript) > 0 {
		s.warn("skipped Pi's TypeScript extensions, since tau runs only executables: " + strings.Join(s.typeScript, ", "))
	}
}

func (s *search) addScope(scope, dir string, listed []string) {
	for _, path := range listed {
		err := s.add(protocol.SourceInfo{Path: path, Source: "local", Scope: scope})
		s.warnIfSkipped(err)
	}
	if dir != "" {
		folder := protocol.SourceInfo{Path: filepath.Join(dir, "extensions"), Source: "auto", Scope: scope, BaseDir: dir}
		err := s.add(folder)
		s.warnIfSkipped(settings.Optional(err))
	}
}

func (s *search) warnIfSkipped(err error) {
	if err != nil {
		s.warn("extension left out: " + err.Error() + "; tools run without it")
	}
}

// add takes a program, or the programs in a folder.
func (s *search) add(source protocol.SourceInfo) error {
	info, err := os.Stat(source.Path)
	if err != nil {
		return err
	}
	if !info.IsDir() || isPiExtension(source.Path, info) {
		return s.addProgram(source, info)
	}
	dir := source.Path
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	before := s.programs()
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
			s.warnIfSkipped(err)
		}
	}
	if source.Source == fromFlag && s.programs() == before {
		s.warn("--extension: " + dir + " adds no program, so tools run without one from there")
	}
	return nil
}

var errNotExecutable = errors.New("is not an executable file (see chmod +x)")

func (s *search) addProgram(source protocol.SourceInfo, info fs.FileInfo) error {
	source.Origin = "top-level"
	path := source.Path
	isSame := func(other protocol.SourceInfo) bool { return fsutil.RealPath(other.Path) == fsutil.RealPath(path) }
	switch {
	case source.Source != fromFlag && s.Listed.Excludes(path), slices.ContainsFunc(s.inLoadOrder, isSame):
	case isPiExtension(path, info):
		s.typeScript = append(s.typeScript, path)
	case !info.Mode().IsRegular() || info.Mode()&0o111 == 0:
		if info.Mode().IsRegular() {
			s.inLoadOrder = append(s.inLoadOrder, source)
			s.notExecutable[path] = true
		}
		return fmt.Errorf("%s %w", path, errNotExecutable)
	default:
		s.inLoadOrder = append(s.inLoadOrder, source)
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

// mcpFiles returns the mcp.json files to read. A server in a later file replaces one of the same name.
func (c ExtensionConfig) mcpFiles() []string {
	if c.NoMCP {
		return nil
	}
	var files []string
	usesFolders := !c.OnlyFlags && !c.Listed.Excludes(builtinMCP) || slices.Contains(c.Paths, builtinMCP)
	for _, dir := range []string{c.AgentDir, c.ProjectDir} {
		if dir == "" || !usesFolders {
			continue
		}
		path := filepath.Join(dir, "mcp.json")
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			files = append(files, path)
		}
	}
	return append(files, c.MCPConfigs...)
}

func (c ExtensionConfig) checkMCPFlags() error {
	if c.NoMCP {
		return nil
	}
	for _, path := range c.MCPConfigs {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("--mcp-config: %w", err)
		}
	}
	return nil
}
