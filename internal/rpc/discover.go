package rpc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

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

// A search collects the extensions to start: first those of the flags, then the project's, then the user's.
type search struct {
	ExtensionConfig
	warn   func(string)
	loaded map[string]*extension // by path: those from before a reload or a switch

	inLoadOrder []protocol.SourceInfo
	typeScript  []string // Pi's extensions, which run only inside Pi
}

// addFlags fails if a file that the user named on the command line cannot be used.
func (s *search) addFlags() error {
	for _, path := range s.MCPConfigs {
		if _, err := os.Stat(path); err != nil && !s.NoMCP {
			return fmt.Errorf("--mcp-config: %w", err)
		}
	}
	for _, path := range s.Paths {
		if strings.HasPrefix(path, "builtin:") {
			continue
		}
		if err := s.add(protocol.SourceInfo{Path: path, Source: fromFlag, Scope: "temporary", Origin: "top-level"}); err != nil {
			return fmt.Errorf("--extension: %w", err)
		}
	}
	if len(s.typeScript) > 0 {
		s.warn("--extension: " + skipped(s.typeScript) + "; tools run without them")
		s.typeScript = nil
	}
	return nil
}

func (s *search) addFolders() {
	if !s.OnlyFlags {
		s.addScope("project", s.ProjectDir, s.Listed.Project)
		s.addScope("user", s.AgentDir, s.Listed.User)
	}
	if len(s.typeScript) > 0 {
		s.warn(skipped(s.typeScript))
	}
}

func skipped(paths []string) string {
	return "skipped Pi's TypeScript extensions, since tau runs only executables: " + strings.Join(paths, ", ")
}

func (s *search) addScope(scope, dir string, listed []string) {
	for _, path := range listed {
		s.addOrWarn(protocol.SourceInfo{Path: path, Source: "local", Scope: scope, Origin: "top-level"})
	}
	if folder := filepath.Join(dir, "extensions"); dir != "" && fsutil.Exists(folder) {
		s.addOrWarn(protocol.SourceInfo{Path: folder, Source: "auto", Scope: scope, Origin: "top-level", BaseDir: dir})
	}
}

// addOrWarn is for what the user did not name on the command line. A guard that can no longer
// run is started all the same, so that it fails and blocks.
func (s *search) addOrWarn(source protocol.SourceInfo) {
	err := s.add(source)
	if err == nil {
		return
	}
	if e := s.loaded[source.Path]; e != nil && e.guardingHooks() != nil {
		s.inLoadOrder = append(s.inLoadOrder, source)
	} else {
		s.warn("extension left out: " + err.Error() + "; tools run without it")
	}
}

// add takes a program, or the programs in a folder.
func (s *search) add(source protocol.SourceInfo) error {
	dir := source.Path
	if !fsutil.IsDir(dir) || isPiExtension(dir) {
		return s.addProgram(source)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	hasProgram := false
	for _, entry := range entries {
		source.Path = filepath.Join(dir, entry.Name())
		if s.isMeantToRun(source.Path) {
			s.addOrWarn(source)
			hasProgram = true
		}
	}
	if source.Source == fromFlag && !hasProgram {
		s.warn("--extension: " + dir + " adds no program, so tools run without one from there")
	}
	return nil
}

// isMeantToRun tells the programs in a folder from its notes, data and backups. A broken link counts as a program.
func (s *search) isMeantToRun(path string) bool {
	if name := filepath.Base(path); name[0] == '.' || strings.HasSuffix(name, "~") {
		return false
	}
	info, err := os.Stat(path)
	if err != nil || isPiExtension(path) {
		return true
	}
	return info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || isScript(path) || s.loaded[path] != nil)
}

func (s *search) addProgram(source protocol.SourceInfo) error {
	isSame := func(other protocol.SourceInfo) bool {
		return fsutil.RealPath(other.Path) == fsutil.RealPath(source.Path)
	}
	switch {
	case source.Source != fromFlag && s.Listed.Excludes(source.Path), slices.ContainsFunc(s.inLoadOrder, isSame):
	case isPiExtension(source.Path):
		s.typeScript = append(s.typeScript, source.Path)
	default:
		if err := checkExecutable(source.Path); err != nil {
			return err
		}
		s.inLoadOrder = append(s.inLoadOrder, source)
	}
	return nil
}

func checkExecutable(path string) error {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Mode()&0o111 == 0) {
		return fmt.Errorf("%s is not an executable file (see chmod +x)", path)
	}
	return err
}

func isPiExtension(path string) bool {
	if fsutil.IsDir(path) {
		return fsutil.Exists(filepath.Join(path, "index.ts")) || fsutil.Exists(filepath.Join(path, "index.js"))
	}
	return slices.Contains([]string{".ts", ".js"}, filepath.Ext(path)) && fsutil.Exists(path) && !isScript(path)
}

func isScript(path string) bool {
	return strings.HasPrefix(strings.TrimPrefix(firstLine(path), "\uFEFF"), "#!")
}

// firstLine returns as much of a file's first line as a #! line can hold.
func firstLine(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a named pipe
	if err != nil {
		return ""
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.ReadAt(head, 0)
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
