package sandbox

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/sys/cli"
	"tau/internal/sys/fsutil"
)

// Where programs keep credentials: below the home folder, below the folder for
// configuration, and wherever a variable says.
const (
	storesInHome = `.ssh .aws .azure .gnupg .kube .netrc .git-credentials .npmrc .pypirc .pgpass .my.cnf .s3cfg .boto
		.vault-token .password-store .oci .docker/config.json .cargo/credentials .cargo/credentials.toml
		.gem/credentials .terraform.d/credentials.tfrc.json .cache/huggingface/token .local/share/keyrings
		.bash_history .zsh_history .mozilla .codex/auth.json .claude/.credentials.json .gemini/oauth_creds.json
		.tau/agent/auth.json .tau/agent/models.json .tau/agent/mcp.json .tau/agent/sessions
		.pi/agent/auth.json .pi/agent/models.json .pi/agent/mcp.json .pi/agent/sessions`
	storesInConfig = `gcloud gh hub glab-cli git/credentials op rclone sops doctl github-copilot containers/auth.json
		google-chrome chromium`
	storeVariables = `AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS
		CLOUDSDK_CONFIG AZURE_CONFIG_DIR GNUPGHOME GH_CONFIG_DIR KUBECONFIG NETRC PGPASSFILE`
	storesOfSystem = `/run/secrets /var/run/secrets`
	storesOfRoot   = `shadow shadow- gshadow gshadow- ssh ssl/private` // in /etc
)

func (p *Policy) getenv(name string) string { return cli.Getenv(p.Env)(name) }

// credentialStores returns real paths, which need not exist.
func (p *Policy) credentialStores() []string {
	var paths []string
	add := func(dir string, names ...string) {
		if !filepath.IsAbs(dir) {
			return
		}
		dir = fsutil.RealPath(dir)
		for _, name := range names {
			path := fsutil.RealPathFrom(dir, name)
			if !fsutil.Contains("/dev/null", path) { // as a history file may be
				paths = append(paths, path)
			}
		}
	}
	add("/", strings.Fields(storesOfSystem)...)
	if os.Geteuid() == 0 {
		add("/etc", strings.Fields(storesOfRoot)...)
	}
	homes := []string{p.getenv("HOME")}
	if account, err := user.Current(); err == nil { // CI often points $HOME elsewhere, but the keys stay here
		homes = appendNew(homes, account.HomeDir)
	}
	for _, home := range homes {
		add(home, strings.Fields(storesInHome)...)
		add(home+"/.config", strings.Fields(storesInConfig)...)
	}
	add(p.getenv("XDG_CONFIG_HOME"), strings.Fields(storesInConfig)...)
	for name := range strings.FieldsSeq(storeVariables) {
		for _, path := range filepath.SplitList(p.getenv(name)) {
			add(path, ".")
		}
	}
	return paths
}

// environment returns tau's environment without its secrets, and the names of those.
func (p *Policy) environment() (env, withheld []string) {
	for _, pair := range p.Env {
		name, value, _ := strings.Cut(pair, "=")
		// A granted socket is of no use without the variable that names it, such as SSH_AUTH_SOCK.
		if slices.Contains(p.AllowEnv, name) || slices.Contains(p.AllowSocket, value) || !p.isSecret(name, value) {
			env = append(env, pair)
			continue
		}
		withheld = append(withheld, name)
		if strings.HasPrefix(name, "GIT_CONFIG_VALUE_") {
			env = append(env, name+"=") // git fails if one that it counts is missing
		}
	}
	slices.Sort(withheld)
	return env, slices.Compact(withheld)
}

func (p *Policy) isSecret(name, value string) bool {
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		name = "" // it holds the name of a setting
	}
	return p.Secrets.InVariable(name, value)
}
