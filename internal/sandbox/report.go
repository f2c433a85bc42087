package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"tau/internal/protocol"
	"tau/internal/sandbox/proxy"
	"tau/internal/sys/fsutil"
)

// The versions of Landlock's interface that brought something we use.
const (
	landlockRefer    = 2 // Linux 5.19: moving files between folders
	landlockTruncate = 3 // 6.2
	landlockScopes   = 6 // 6.12: signals and abstract sockets
	landlockThreads  = 8 // 7.0: binding all threads at once
	landlockSockets  = 9 // 7.1: sockets with a path
)

const howToGetNamespaces = "on Ubuntu, sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 allows user namespaces; " +
	"in Docker, --security-opt with seccomp=unconfined, apparmor=unconfined and systempaths=unconfined does"

// DescribeWeakened returns the warning for a sandbox that enforces less than it should.
func DescribeWeakened(state *protocol.SandboxState) string {
	return "the sandbox is weakened: " + strings.Join(state.Weakened, "; ") + ". To get the full sandbox: " +
		howToGetNamespaces + ". --allow-weaker lets --strict accept this one."
}

// weaknesses lists what cannot be enforced without namespaces. The reason is why there are none.
func (p *plan) weaknesses(reason string) []string {
	list := []string{
		"there are no user namespaces (" + reason + "), so the tools share /dev/shm and terminals with you",
		"/tmp is read-only, build caches start empty, and tests cannot listen on a loopback without --allow-net",
		"they can see other processes' command lines and change your files' modes and times",
	}
	if len(p.Roots) > 0 {
		list = append(list, "git hooks and config in a writable folder are writable")
	}
	list = append(list, "a process that kills the tools' server can outlive tau")
	if p.Landlock < landlockScopes {
		list = append(list, "before Linux 6.12 they can signal your other processes")
	}
	return list
}

// Describe returns what get_state shows, and a text for the system prompt.
func (in *Inside) Describe() (*protocol.SandboxState, string) {
	if in == nil {
		return nil, ""
	}
	p := &in.plan
	state := &protocol.SandboxState{
		Mode: p.Mode, Status: protocol.ToolsOn, Network: p.Network, Namespaces: p.Namespaces,
		Landlock: p.Landlock, Writable: p.Roots, Weakened: p.Weakened,
		Hosts: hostNames(p.Hosts), Readable: p.Shown, Sockets: p.Sockets, Notes: p.Notes,
	}
	text := "Your tools run in a sandbox. " + p.describeWriting() + " " + p.describeReading() + " " + p.describeNetwork()
	if p.NoUnixSockets != "" {
		text += " " + p.describeSockets()
		state.Notes = append(state.Notes, "commands in the sandbox get no Unix sockets, because before Linux 7.1 tau must "+
			"supervise them, and cannot here ("+p.NoUnixSockets+")")
	}
	return state, text
}

func (p *plan) describeWriting() string {
	places := slices.Concat(p.Roots, []string{"$TMPDIR"})
	if p.Tmp != "" {
		places = append(places, "a private /tmp")
	}
	if len(p.Layers) > 0 {
		places = append(places, "throwaway copies of the build caches")
	}
	text := "You can write only in " + strings.Join(places, ", ")
	if p.Namespaces && p.Mode == Workspace && !p.OpensGit {
		text += ", and never to git's hooks or config"
	}
	return text + "."
}

func (p *plan) describeReading() string {
	text := "You cannot read credentials or hidden paths."
	if len(p.HiddenLogins) > 0 {
		text += " Package managers cannot read " + strings.Join(p.HiddenLogins, " or ") + " unless the user gives --allow-read."
	}
	return text
}

func (p *plan) describeNetwork() string {
	if p.Network {
		return "You can use the network."
	}
	if !p.Namespaces {
		return "There is no network."
	}
	text := "The network is only a private loopback."
	isProxied := func(grant proxy.Grant) bool { return !grant.IsLocal() }
	if ports := slices.DeleteFunc(slices.Clone(p.Hosts), isProxied); len(ports) > 0 {
		text += " These ports are forwarded to the user's machine: " + strings.Join(hostNames(ports), ", ") + "."
	}
	if hosts := slices.DeleteFunc(slices.Clone(p.Hosts), proxy.Grant.IsLocal); len(hosts) > 0 {
		text += " The proxy in $HTTPS_PROXY reaches these hosts: " + strings.Join(hostNames(hosts), ", ") + "."
	}
	return text
}

func (p *plan) describeSockets() string {
	if p.NoUnixSockets != "" {
		return "You cannot create Unix sockets, because this machine cannot keep them apart from those outside."
	}
	return "You cannot create Unix datagram sockets on this kernel."
}

func hostNames(grants []proxy.Grant) (names []string) {
	for _, grant := range grants {
		names = append(names, grant.String())
	}
	return names
}

// Explain returns a paragraph to append to a tool's text if that shows a refusal, or "". The
// kernel does not say who refused, so this goes by the usual messages.
func (in *Inside) Explain(tool, text string, failed bool) string {
	if in == nil || !failed && tool != "bash" {
		return ""
	}
	p := &in.plan
	if len(p.Hosts) > 0 && tool == "bash" {
		if refusals := takeRefusals(); len(refusals) > 0 {
			return "\n\n[The sandbox refused a connection: " + strings.Join(refusals, ". ") + ".]"
		}
	}
	// A command that went on after a refusal has it at the end of a line, unlike most source code.
	end := "\n"
	if failed {
		end = ""
	}
	lower := strings.ToLower(text) + "\n"
	shows := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(lower, sign+end) })
	}
	isMissing := strings.Contains(lower, "no such file") || strings.Contains(lower, "does not exist")
	limits := p.limitsShown(tool, shows, isMissing && p.namesHiddenFolder(text))
	switch {
	case len(limits) > 0:
		return "\n\n[The sandbox refuses some actions. " + strings.Join(limits, " ") + "]"
	case isMissing && p.namesPrivateTmp(text):
		return "\n\n[The sandbox has a private /tmp. The user can show a file of the real one with --allow-read.]"
	}
	return ""
}

// limitsShown describes only those limits that can cause the errors which a tool's text shows.
func (p *plan) limitsShown(tool string, shows func(signs ...string) bool, missesHiddenPath bool) []string {
	isDenied := shows("permission denied", "eacces")
	isForbidden := shows("operation not permitted", "eperm")
	isReadOnly := shows("read-only file system", "erofs", "device or resource busy", "invalid cross-device link")
	isUnreachable := shows("network is unreachable", "enetunreach", "name resolution", "eai_again",
		"could not resolve", "connection refused", "econnrefused", "couldn't connect", "failed to connect")
	canWrite := tool == "bash" || tool == "write" || tool == "edit"
	var limits []string
	if isReadOnly || canWrite && (isDenied || isForbidden) {
		limits = append(limits, p.describeWriting())
	}
	if isDenied || missesHiddenPath {
		limits = append(limits, p.describeReading())
	}
	if (isDenied || isForbidden) && os.Geteuid() == 0 {
		limits = append(limits, "Root has no special rights here, so a file's owner and mode apply, even in the workspace.")
	}
	if isForbidden && p.Landlock < landlockSockets {
		limits = append(limits, p.describeSockets())
	}
	switch {
	case p.Network:
	case p.Namespaces && isUnreachable:
		limits = append(limits, "Its localhost is private, and not the user's. The user can allow a host with "+
			"--allow-host HOST, or a port of their machine with --allow-host localhost:PORT.")
	case !p.Namespaces && (isUnreachable || isForbidden):
		limits = append(limits, p.describeNetwork())
	}
	return limits
}

// namesHiddenFolder reports whether text has a path in a hidden folder, which may look empty.
func (p *plan) namesHiddenFolder(text string) bool {
	return slices.ContainsFunc(p.Rules.hiddenPaths(), func(path string) bool {
		return strings.Contains(text, filepath.Base(path)+"/") && !fsutil.Contains(path, p.Scratch)
	})
}

// namesPrivateTmp reports whether text has a path in /tmp that is outside the project and $TMPDIR.
func (p *plan) namesPrivateTmp(text string) bool {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`'"():`, r) }
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		if strings.HasPrefix(word, "../") {
			word = filepath.Join(p.Cwd, word)
		}
		if p.Tmp != "" && strings.HasPrefix(word, p.Tmp+"/") && p.Rules.at(word) != writable && !inAny(p.Visible, word) {
			return true
		}
	}
	return false
}
