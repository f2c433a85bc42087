package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"tau/internal/sys/fsutil"
	"tau/internal/sys/proc"
)

// Inside describes a sandbox to the process that runs in it. A nil one stands for no sandbox in
// [Inside.CheckHidden], [Inside.Describe] and [Inside.Explain].
type Inside struct{ plan plan }

// Cwd returns the working directory.
func (in *Inside) Cwd() string { return in.plan.Cwd }

// CheckHidden fails if a path is no longer hidden. In a writable folder, or in a project within
// a cache, only a mount hides it, and the kernel drops that when the path is replaced from outside.
func (in *Inside) CheckHidden() error {
	if in == nil || !in.plan.Namespaces {
		return nil
	}
	p := &in.plan
	for _, path := range p.Rules.hiddenPaths() {
		needsMount := p.inWritable(path) || inAny(p.Layers, path) && fsutil.Contains(cmp.Or(p.GitRoot, p.Cwd), path)
		if !needsMount || p.Rules.at(filepath.Dir(path)) == hidden {
			continue
		}
		if info, err := os.Lstat(path); err == nil && info.Mode()&0o444 != 0 { // what is mounted over it has no read permission
			return fmt.Errorf("%s was replaced from outside, so this sandbox cannot hide it any more; "+
				"start tau again, with --continue to carry on", path)
		}
	}
	return nil
}

// Leave ends every other process of the sandbox, and then tidies up after them.
func (in *Inside) Leave() {
	if in.plan.Namespaces { // where our own exit ends even a process that forks faster than we can kill
		time.AfterFunc(time.Second, func() { os.Exit(1) })
	}
	proc.KillDescendants()
	in.plan.removeCommonDirFiles(func(string) {}) // nobody is left to tell
}
