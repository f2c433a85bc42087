package track

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"tau/internal/changes"
	"tau/internal/sys/proc"
)

// A repository is the project's own, or that of a submodule.
type repository struct {
	dir       string       // its top folder
	prefix    changes.Path // from the project's root, with a last slash; "" for the project's own
	commit    string       // its part of the base
	filters   []string     // the names of its filter drivers, which are all turned off
	fileMode  bool         // core.fileMode: whether git tracks the executable bit here
	isPartial bool         // it is a partial clone, which may lack blobs
}

// ErrNoGit means that git is not on the PATH.
var ErrNoGit = errors.New("git is not installed")

// gitOptions keep git from running the repository's programs, from fetching, and from
// overlooking a change to a file.
const gitOptions = "-c core.hooksPath=/dev/null -c core.fsmonitor=false -c protocol.allow=never " +
	"-c core.trustctime=true -c core.checkStat=default"

// repositoryVariables are the variables that would point git at another repository, as in a hook.
var repositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
	"GIT_LITERAL_PATHSPECS",
}

func (r *repository) command(args ...string) *exec.Cmd {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(repositoryVariables, name)
	})
	env = append(env, "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "LC_ALL=C", "TAU_NOTHING=")
	options := strings.Fields(gitOptions)
	for _, name := range r.filters {
		for _, key := range []string{"clean", "smudge", "process", "required"} {
			if strings.Contains(name, "=") { // which -c would take for the end of the name
				options = append(options, "--config-env=filter."+name+"."+key+"=TAU_NOTHING")
			} else {
				options = append(options, "-c", "filter."+name+"."+key+"=")
			}
		}
	}
	cmd := exec.Command("git", append(options, args...)...)
	cmd.Dir = r.dir
	cmd.Env = env
	cmd.WaitDelay = time.Second
	return cmd
}

// run runs a git command. Its error is the reason that git gave.
func (r *repository) run(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	var stderr strings.Builder
	cmd := r.command(args...)
	cmd.Stdin = in
	cmd.Stdout = out
	cmd.Stderr = &stderr
	child, err := proc.Start(cmd)
	if errors.Is(err, exec.ErrNotFound) {
		return ErrNoGit
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, child.Kill)()
	err = child.Wait()
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if _, reason, ok := strings.Cut("\n"+stderr.String(), "\nfatal: "); ok {
		reason = strings.ReplaceAll(reason, ";\n", "; ") // the sentence goes on with advice
		reason, _, _ = strings.Cut(reason, "\n")
		return fmt.Errorf("git: %.400s", strings.TrimSpace(reason))
	}
	return fmt.Errorf("git: %.200s", cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
}

// git returns the output of a command.
func (r *repository) git(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := r.run(ctx, nil, &out, args...)
	return out.String(), err
}

// records returns the output of a command that ends each record with NUL.
func (r *repository) records(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.git(ctx, args...)
	if out == "" || err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), nil
}

// readConfig must come before any command that reads the content of working files.
func (r *repository) readConfig(ctx context.Context) error {
	settings, err := r.records(ctx, "config", "-z", "--list")
	r.fileMode = true
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "\n")
		if key == "core.filemode" {
			r.fileMode = value != "false"
		}
		r.isPartial = r.isPartial || key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor")
		rest, isFilter := strings.CutPrefix(key, "filter.")
		end := strings.LastIndexByte(rest, '.')
		if isFilter && end >= 0 && !slices.Contains(r.filters, rest[:end]) {
			r.filters = append(r.filters, rest[:end])
		}
	}
	return err
}

// resolve returns the id of a commit, or "" if the repository does not have it.
func (r *repository) resolve(ctx context.Context, name string) string {
	id, _ := r.git(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}")
	return strings.TrimSpace(id)
}

// head returns what HEAD points to. In a repository with no commit, that is nothing.
func (r *repository) head(ctx context.Context) changes.Head {
	out, err := r.git(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) < 2 {
		return changes.Head{}
	}
	if lines[1] == "HEAD" {
		return changes.Head{Commit: lines[0]}
	}
	return changes.Head{Commit: lines[0], Branch: changes.Path(lines[1])}
}

// blobs calls visit with the content of each blob in turn. It passes over those that are missing.
func (r *repository) blobs(ctx context.Context, ids []string, visit func(i int, data []byte) error) error {
	reader, writer := io.Pipe()
	defer reader.Close() // which ends git, if visit fails
	go func() {
		input := strings.NewReader(strings.Join(ids, "\n") + "\n")
		writer.CloseWithError(r.run(ctx, input, writer, "cat-file", "--batch", "--buffer"))
	}()
	in := bufio.NewReader(reader)
	for i := range ids {
		header, err := in.ReadString('\n')
		if err != nil {
			return err
		}
		size, err := strconv.Atoi(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]))
		if err != nil {
			continue // "ID missing", in place of "ID blob SIZE"
		}
		data := make([]byte, size+1) // an LF follows
		if _, err := io.ReadFull(in, data); err != nil {
			return err
		}
		if err := visit(i, data[:size]); err != nil {
			return err
		}
	}
	return nil
}
