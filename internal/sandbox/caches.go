package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/settings"
	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
)

// A cache is a folder in which a build tool or package manager expects to write.
// With namespaces it gets a throwaway layer: commands see the real content, and
// their writes go to the scratch folder.
type cache struct {
	Variable string // moves the cache elsewhere; "" if none does
	Path     string
	// Downloads is set for a cache that an offline build cannot do without. If it
	// gets no layer it stays in place, read-only, where any other starts empty.
	Downloads bool
}

// notCached returns the paths of the programs and settings that Go, Cargo, Maven and Gradle keep
// beside their caches. A write to one must last or fail, so they are never thrown away with a cache.
func (c cache) notCached() (paths []string) {
	names := map[string]string{
		"GOPATH":           "../bin ../src",
		"CARGO_HOME":       "bin config config.toml env",
		"MAVEN_OPTS":       "settings.xml settings-security.xml toolchains.xml",
		"GRADLE_USER_HOME": "gradle.properties init.d init.gradle init.gradle.kts",
	}
	for name := range strings.FieldsSeq(names[c.Variable]) {
		paths = append(paths, filepath.Join(c.Path, name))
	}
	return paths
}

func (p *Policy) caches() []cache {
	home := p.getenv("HOME")
	goEnvFile := cmp.Or(p.getenv("GOENV"), cmp.Or(p.getenv("XDG_CONFIG_HOME"), home+"/.config")+"/go/env")
	goEnv, _ := settings.ReadFile(goEnvFile, 64<<10) // what "go env -w" has set, if anything
	getGoEnv := cli.Getenv(strings.Split(string(goEnv), "\n"))
	locate := func(variable, usual string, downloads bool) cache {
		return cache{variable, cmp.Or(p.getenv(variable), p.getenv(strings.ToUpper(variable)), getGoEnv(variable), usual), downloads}
	}
	shared := locate("XDG_CACHE_HOME", home+"/.cache", false)
	cargo := locate("CARGO_HOME", home+"/.cargo", true)
	goPath, _, _ := strings.Cut(locate("GOPATH", home+"/go", true).Path, ":")
	return []cache{
		shared,
		locate("GOCACHE", shared.Path+"/go-build", false),
		locate("YARN_CACHE_FOLDER", shared.Path+"/yarn", false),
		locate("PIP_CACHE_DIR", shared.Path+"/pip", false),
		locate("UV_CACHE_DIR", shared.Path+"/uv", false),
		locate("CCACHE_DIR", shared.Path+"/ccache", false),
		locate("npm_config_cache", home+"/.npm", false),
		{"", home + "/.cache", true},      // not every program obeys XDG_CACHE_HOME
		{"GOPATH", goPath + "/pkg", true}, // only pkg is a cache; it has the modules and the checksum database
		locate("GOMODCACHE", goPath+"/pkg/mod", true),
		cargo,
		locate("GRADLE_USER_HOME", home+"/.gradle", true),
		{"MAVEN_OPTS", home + "/.m2", true},
		// CI often mounts a volume on one of these, and then the folder above it can have no layer.
		{"", cargo.Path + "/registry", true},
		{"", home + "/.m2/repository", true},
	}
}

// addCaches lists the folders that may get a layer. It comes after all other rules.
func (s *Sandbox) addCaches() {
	p := &s.plan
	home := fsutil.RealPath(s.policy.getenv("HOME"))
	for _, c := range s.policy.caches() {
		path, err := s.reveal(c.Path)
		if err != nil || !filepath.IsAbs(c.Path) { // such as GOCACHE=off
			continue
		}
		c.Path = path
		p.Caches = append(p.Caches, c)
		p.NotCached = append(p.NotCached, c.notCached()...)
		// A variable may name a folder that is much more than a cache.
		holdsMore := path == p.Cwd || holdsAny(path, append([]string{home, realTmp()}, p.SessionFolders...))
		if isDir(path) && !holdsMore && p.Rules.at(path) == readable && !p.inWritable(path) {
			p.Layers = appendNew(p.Layers, path)
		}
	}
	slices.Sort(p.Layers) // outer folders first
}

// moveCaches runs in the child, once it knows which layers it has. It points the
// variable of each cache that cannot be written at an empty folder.
func (p *plan) moveCaches() {
	movedShared := false
	for _, c := range p.Caches {
		empty := filepath.Join(p.tempDir(), ".cache", filepath.Base(c.Path))
		isWritable := p.canWrite(c.Path) || inAny(p.Layers, c.Path) && p.Rules.at(c.Path) != hidden
		switch {
		case c.Variable == "" || c.Downloads && (isWritable || fsutil.Exists(c.Path)):
		case isWritable && movedShared:
			os.Setenv(c.Variable, c.Path) // or it would follow XDG_CACHE_HOME
		case isWritable:
		case c.Variable == "XDG_CACHE_HOME":
			movedShared = true
			os.Setenv(c.Variable, filepath.Dir(empty))
		case c.Variable == "MAVEN_OPTS":
			os.Setenv(c.Variable, strings.TrimSpace("-Dmaven.repo.local="+empty+" "+os.Getenv(c.Variable)))
		default:
			os.Setenv(c.Variable, empty)
			c.linkNotCached(empty)
		}
	}
}

// linkNotCached makes an install into the folder that stands in for the cache go to the real place, or fail.
func (c cache) linkNotCached(standIn string) {
	for _, real := range c.notCached() {
		os.MkdirAll(standIn, 0o700)
		path := filepath.Join(standIn, filepath.Base(real))
		if filepath.Base(real) == "bin" && !fsutil.Exists(real) {
			os.Mkdir(path, 0o555) // through a dangling link, the error would be "file exists"
		} else {
			os.Symlink(real, path)
		}
	}
}
