package secret

import (
	"os"
	"strings"
	"testing"
)

// checkMarked checks that Find masks exactly what «» surround.
func checkMarked(t *testing.T, marked string) {
	t.Helper()
	pieces := strings.Split(strings.ReplaceAll(marked, "»", "«"), "«")
	text := strings.Join(pieces, "")
	for i := 1; i < len(pieces); i += 2 {
		pieces[i] = Mask
	}
	want := strings.Join(pieces, "")
	for _, around := range []string{"", "\r\n"} {
		if got := Replace(around+text+around, Find(around+text+around)); got != around+want+around {
			t.Errorf("%s\n got %q", marked, got)
			return
		}
	}
}

func TestEachFormFindsItsExample(t *testing.T) {
	for i, f := range forms {
		checkMarked(t, f.example)
		before, after, _ := strings.Cut(strings.ReplaceAll(f.example, "»", ""), "«")
		for start := range len(before) + 1 {
			if patternOf(i).MatchString(before[start:] + after) {
				break
			}
			if start == len(before) {
				t.Errorf("%q is found only by another form", f.example)
			}
		}
	}
}

func TestSecretsAreFoundAndCodeIsLeftAlone(t *testing.T) {
	for _, name := range []string{"testdata/secrets.txt", "testdata/code.txt"} {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			checkMarked(t, strings.TrimSuffix(line, "\n"))
		}
	}
}

func TestFormsThatSpanLines(t *testing.T) {
	checkMarked(t, "-----BEGIN RSA PRIVATE KEY-----«\nMIIEowIBAAKCAQEAabcdefghijklmnopqrstuvwxyz\n»-----END RSA PRIVATE KEY-----")
	checkMarked(t, "curl https://a.invalid \\\n  -u ann:«swordfish» \\\n  -X POST")
	checkMarked(t, "machine a.invalid\n  login ann\n  password «swordfish»\n")
	checkMarked(t, "PASSWORD=«"+strings.Repeat("long", 1000)+"» next")
}

func TestNames(t *testing.T) {
	const secrets = "OPENAI_API_KEY PGPASSWORD AWS_SECRET_ACCESS_KEY API_KEY_PROD GITHUB_TOKEN2 DB_PASS MYSQL_PWD " +
		"Authorization cf-aig-authorization X-Auth-Token x-amz-signature Cookie apiKeyProd --password AZURE_CREDENTIALS " +
		"SSHPASS CI_JOB_JWT CI_JOB_JWT_V2 SLACK_WEBHOOK_URL SECRET_KEY_BASE"
	const others = "PATH PWD OLDPWD HOME GIT_AUTHOR_NAME XAUTHORITY SSH_AUTH_SOCK MAX_TOKENS TOKENIZERS_PARALLELISM " +
		"KEYBOARD API_KEY_FILE OAUTH_TOKEN_URL AUTH_TYPE BYPASS X-Title CACHE_KEY SSH_ASKPASS"
	for name := range strings.FieldsSeq(secrets + " " + others) {
		if want := strings.Contains(" "+secrets+" ", " "+name+" "); IsName(name) != want {
			t.Errorf("IsName(%q) = %v", name, !want)
		}
	}
}

func TestVariablesThatMayHoldASecret(t *testing.T) {
	for pair, want := range map[string]bool{
		"SSHPASS=x": true, "CI_JOB_JWT=x": true, "SLACK_WEBHOOK_URL=x": true, "ODD=" + issued: true,
		"STORAGE=AccountName=a;AccountKey=Zm9vYmFy==": true, "HEADER=Authorization: Basic YTpi": true,
		"HEADER=authorization: word": true, "PEM=-----BEGIN PRIVATE KEY-----": true,
		"PATH=/usr/bin:/opt/node@20/bin": false, "CACHE_KEY=v1": false, "GIT_AUTHOR_NAME=Ann": false,

		"HOME=/var/tmp/TestSecrets=true,landlock=99781003685/home":  false,
		"PATH=/home/ann/src/auth:node_modules/.bin:/opt/go1.26/bin": false,
		"JAVA_TOOL_OPTIONS=-Dauth=false,port=5005,suspend=n":        false,
		"JAVA_TOOL_OPTIONS=-Xmx2g -Dhttp.proxyPassword=word":        true,
		"GOFLAGS=-ldflags=-X=main.key=dev,version=1.2.3":            false,
		"LS_COLORS=rs=0:*.key=38;5;166:*.odp=38;5;166":              false,
		"RUST_LOG=auth=debug,h2=info,hyper=warn":                    false,
		"NO_PROXY=localhost,auth:8080,10.0.0.0/8":                   false,
		"SERVICE=http://auth:8080/api/v1/login":                     false,
		"IMAGE=registry.example/team/auth:3f2a9c71d2e9":             false,
	} {
		name, value, _ := strings.Cut(pair, "=")
		if got := new(Set).InVariable(name, value); got != want {
			t.Errorf("%s: got %v", pair, got)
		}
	}
}

func FuzzNoTextShieldsAToken(f *testing.F) {
	for _, form := range forms {
		f.Add(form.example)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const token = "ghp_Zyxwvuts9876543210Zyxwvuts"
		text = text + "\n" + token + "\n" + text
		if got := Replace(text, Find(text)); strings.Contains(got, "\n"+token+"\n") {
			t.Fatalf("got %q", got)
		}
	})
}
