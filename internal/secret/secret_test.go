package secret

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const issued = "sk-0123456789abcdef"

func setOf(keys ...string) *Set {
	s := new(Set)
	for _, key := range keys {
		s.Add(key)
	}
	return s
}

func TestMaskText(t *testing.T) {
	s := setOf("", "seven-7", "eight-88", "eight-88-and-more", "eight-88")
	const want = "seven-7 [redacted] [redacted]![redacted]"
	if got := s.MaskText("seven-7 eight-88 eight-88-and-more!eight-88"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestMaskJSON(t *testing.T) {
	s := setOf(issued, "llama.cpp", `odd"key\here`, "12345678")
	for _, c := range []struct{ name, record, want string }{
		{"values", `{"text":"a KEY b","list":["KEY",1]}`, `{"text":"a [redacted] b","list":["[redacted]",1]}`},
		{"escaped", `{"text":"odd\"key\\here\n"}`, `{"text":"[redacted]\n"}`},
		{"a number stays a number", `{"timestamp":12345678}`, `{"timestamp":12345678}`},
		{"issued key anywhere", `{"arguments":{"id":"KEY","KEY":1}}`, `{"arguments":{"id":"[redacted]","[redacted]":1}}`},
		{
			"made-up key renames nothing",
			`{"provider":"llama.cpp","cwd":"/src/llama.cpp","llama.cpp":"llama.cpp"}`,
			`{"provider":"llama.cpp","cwd":"/src/llama.cpp","llama.cpp":"[redacted]"}`,
		},
	} {
		if got := s.MaskJSON([]byte(strings.ReplaceAll(c.record, "KEY", issued))); string(got) != c.want {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}

func TestCleanRecordCostsNoAllocation(t *testing.T) {
	s, record := setOf(issued), []byte(`{"type":"message_update","delta":"sk-0123"}`)
	if allocs := testing.AllocsPerRun(100, func() { s.MaskJSON(record) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func FuzzMaskJSON(f *testing.F) {
	f.Add(`a "b\`, "\":\u2028")
	f.Fuzz(func(t *testing.T, before, after string) {
		text := before + issued + after
		if !utf8.ValidString(text) {
			return
		}
		record, _ := json.Marshal([]string{before, text})
		var got []string
		s := setOf(issued)
		if err := json.Unmarshal(s.MaskJSON(record), &got); err != nil || got[0] != s.MaskText(before) || got[1] != s.MaskText(text) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestNames(t *testing.T) {
	const secrets = "OPENAI_API_KEY PGPASSWORD AWS_SECRET_ACCESS_KEY API_KEY_PROD GITHUB_TOKEN2 DB_PASS MYSQL_PWD " +
		"Authorization cf-aig-authorization X-Auth-Token x-amz-signature Cookie apiKeyProd --password AZURE_CREDENTIALS"
	const others = "PATH PWD OLDPWD HOME GIT_AUTHOR_NAME XAUTHORITY SSH_AUTH_SOCK MAX_TOKENS TOKENIZERS_PARALLELISM " +
		"KEYBOARD API_KEY_FILE OAUTH_TOKEN_URL AUTH_TYPE BYPASS X-Title"
	for name := range strings.FieldsSeq(secrets + " " + others) {
		if want := slices.Contains(strings.Fields(secrets), name); IsName(name) != want {
			t.Errorf("IsName(%q) = %v", name, !want)
		}
	}
}

func TestPlainWordInTheSetUpIsNoSecret(t *testing.T) {
	for _, c := range []struct {
		key    string
		setUp  func(*Set)
		masked bool
	}{
		{"llama.cpp", func(s *Set) { s.AddPublic("/src/llama.cpp") }, false},
		{"my-long-project-name", func(s *Set) { s.AddPublic("/src/My-Long-Project-Name/x") }, false},
		{"postgres", func(s *Set) { s.AddNamed("POSTGRES_PASSWORD", "postgres") }, false},
		{"minioadmin", func(s *Set) { s.AddNamed("ROOT_USER", "minioadmin") }, false},
		{"postgres", func(s *Set) { s.AddCommand("server", "postgresql://u:postgres@db/app") }, false},
		{"changeme", func(s *Set) { s.AddCommand("server", "postgresql://u:changeme@db/app") }, true},
		{"changeme", func(s *Set) { s.AddCommand("server", "--password", "changeme") }, true},
		{"changeme", func(s *Set) { s.AddCommand("server", "--password=changeme") }, true},
		{issued, func(s *Set) { s.AddPublic("https://example.test/" + issued) }, true},
	} {
		keyFirst := setOf(c.key)
		c.setUp(keyFirst)
		keyLast := setOf()
		c.setUp(keyLast)
		keyLast.Add(c.key)
		if keyFirst.Has(c.key) != c.masked || keyLast.Has(c.key) != c.masked {
			t.Errorf("%s: masked %v and %v, want %v", c.key, keyFirst.Has(c.key), keyLast.Has(c.key), c.masked)
		}
	}
}

func TestWordIsMaskedOnlyWhereItStandsAlone(t *testing.T) {
	s := setOf("changeme")
	const names = "src/changeme/x changeme.txt mcp__changeme__query changeme://host un-changeme changemes"
	if got := s.MaskText(names); got != names {
		t.Errorf("got %q", got)
	}
	const alone = "PASS=changeme db://u:changeme@host -pchangeme It is changeme."
	if got := s.MaskText(alone); got != strings.ReplaceAll(alone, "changeme", Mask) {
		t.Errorf("got %q", got)
	}
}

func TestReferencesAreNeverMasked(t *testing.T) {
	s := setOf(issued, "changeme")
	for _, record := range []string{
		`{"type":"session","id":"KEY","cwd":"/src/KEY"}`,
		`{"type":"response","data":{"sessionFile":"/KEY.jsonl","model":{"id":"KEY"}}}`,
		`{"arguments":{"a":[1,{}]},"toolCallId":"KEY","firstKeptEntryId":"KEY"}`,
		`{"name":"changeme","arguments":{"path":"changeme"},"details":{"readFiles":["a","changeme"]}}`,
	} {
		record = strings.ReplaceAll(record, "KEY", issued)
		if got := s.MaskJSON([]byte(record)); string(got) != record {
			t.Errorf("got %s", got)
		}
	}
	if got := s.MaskJSON([]byte(`{"type":"custom","data":{"id":"` + issued + `"}}`)); strings.Contains(string(got), issued) {
		t.Errorf("got %s", got)
	}
}

func TestPathIsNoSecretButBase64Is(t *testing.T) {
	for value, masked := range map[string]bool{"/run/secrets/db": false, "~/.ssh/id_ed25519": false, "/wJalrXUtnFEMI/K7MDENG": true} {
		s := setOf()
		s.AddNamed("DEPLOY_KEY", value)
		if s.Has(value) != masked {
			t.Errorf("%s: masked is not %v", value, masked)
		}
	}
}
