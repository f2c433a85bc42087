package sandbox

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tau/internal/cli"
	"tau/internal/secret"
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
	storesOfRoot   = `/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private`
)

func (p *Policy) getenv(name string) string { return cli.Getenv(p.Env)(name) }

func (p *Policy) credentialStores() []string {
	getenv := cli.Getenv(p.Env)
	paths := strings.Fields(storesOfSystem)
	if os.Geteuid() == 0 {
		paths = append(paths, strings.Fields(storesOfRoot)...)
	}
	addBelow := func(dir, names string) {
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, dir+"/"+name)
		}
	}
	if home := getenv("HOME"); home != "" {
		addBelow(home, storesInHome)
		addBelow(home+"/.config", storesInConfig)
	}
	if config := getenv("XDG_CONFIG_HOME"); config != "" {
		addBelow(config, storesInConfig)
	}
	for name := range strings.FieldsSeq(storeVariables) {
		paths = append(paths, filepath.SplitList(getenv(name))...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) || contains("/dev/null", path) })
}

// environment returns tau's without its secrets, and with the temp folder in
// place of the caches that are now read-only.
func (p *Policy) environment(temp string) []string {
	var env []string
	for _, pair := range p.Env {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case slices.Contains(p.AllowEnv, name) || !p.isSecret(name, value):
			env = append(env, pair)
		case strings.HasPrefix(name, "GIT_CONFIG_VALUE_"):
			env = append(env, name+"=") // git fails if one that it counts is missing
		}
	}
	cache := filepath.Join(temp, ".cache")
	for name, path := range map[string]string{
		"TMPDIR": temp, "TMP": temp, "TEMP": temp, "GOTMPDIR": temp, "XDG_CACHE_HOME": cache,
		"GOCACHE": cache + "/go-build", "npm_config_cache": cache + "/npm", "YARN_CACHE_FOLDER": cache + "/yarn",
		"PIP_CACHE_DIR": cache + "/pip", "UV_CACHE_DIR": cache + "/uv", "CCACHE_DIR": cache + "/ccache",
	} {
		if !slices.Contains(p.AllowEnv, name) {
			env = append(env, name+"="+path) // the last of a name counts
		}
	}
	return env
}

func (p *Policy) isSecret(name, value string) bool {
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return hasPassword(value)
	}
	isHeader := strings.HasPrefix(strings.ToLower(value), "authorization:")
	isPrivateKey := strings.Contains(value, "PRIVATE KEY-----")
	return secret.IsName(name) || p.Secrets.MaskText(value) != value || hasPassword(value) || isHeader || isPrivateKey
}

// hasPassword reports whether value is an address such as postgres://me:word@host.
func hasPassword(value string) bool {
	address, err := url.Parse(value)
	if err != nil {
		return false
	}
	_, has := address.User.Password()
	return has
}
