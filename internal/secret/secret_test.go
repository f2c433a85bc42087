package secret

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const issued = "sk-ant-api03-Kp9xQ2mZ7vLw4RtY8bNc1HdF"

func setOf(keys ...string) *Set {
	s := new(Set)
	for _, key := range keys {
		s.Add(key)
	}
	return s
}

func TestMaskText(t *testing.T) {
	s := setOf("", "seven-7", "eight-88", "eight-88-and-more", "eight-88", issued, "AAAAAAAAAAAAAAAAAAAAAMLheAAAAAAA0x")
	for text, want := range map[string]string{
		"seven-7 eight-88 eight-88-and-more!eight-88": "seven-7 X X!X",
		issued + issued:                        "XX",
		"cut " + issued[:20] + "...":           "cut X...",
		issued[len(issued)-8:] + " is the end": "X is the end",
		"(" + issued[15:27] + ")":              "(X)",
		"\x1b[31m" + issued[:3] + "\x1b[m\x1b[K" + issued[3:] + "\x1b(B": "\x1b[31mX\x1b(B",
		`startsWith("sk-ant-api03-")`:                                    `startsWith("sk-ant-api03-")`,
		"base64 AAAAAAAAAAAAAAAA=":                                       "base64 AAAAAAAAAAAAAAAA=",
	} {
		if got := s.MaskText(text); got != strings.ReplaceAll(want, "X", Mask) {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestAnEscapedSecretIsMasked(t *testing.T) {
	s := setOf(`Wq7!p'z#4$x"9\R`, "k9Jd/Qx2L+mP8")
	for _, text := range []string{
		`Wq7!p'z#4\$x\"9\\R`,   // export -p
		`Wq7\!p\'z#4\$x\"9\\R`, // printf %q
		`Wq7!p'\''z#4$x"9\R`,   // set
		`Wq7!p\'z#4$x"9\\R`,    // Python's repr
		"k9Jd%2FQx2L%2BmP8",
	} {
		if got := s.MaskText(text); got != Mask {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestWhichKeysAreMasked(t *testing.T) {
	for key, want := range map[string]bool{
		"placeholder": false, "your-api-key-here": false, "llama.cpp": false, "not-needed": false, "123456789012": false, "/run/secrets/db1": false,
		"hunter22": true, "correct-horse-battery": true, "/wJalrXUtnFEMI/K7MDENG": true, issued: true,
	} {
		if got := setOf(key).Holds(key); got != want {
			t.Errorf("%s: masked is %v", key, got)
		}
	}
}

func TestWhichVariablesAreMasked(t *testing.T) {
	for pair, want := range map[string]string{
		"GITHUB_TOKEN=ghp_Zyxwvuts9876543210Zyxwvuts":        "X",
		"ODDLY_NAMED=ghp_Zyxwvuts9876543210Zyxwvuts":         "X",
		"VAULT_SECRET_ID=8d1f0c77-d2e9-4b6a-a81f-0c77d2e94b": "X",
		"SMTP_PASSWORD=Kp9&x7Lq\r":                           "X\r",
		"DATABASE_URL=postgres://ann:Kp9xQ2mZ@db/app":        "postgres://ann:X@db/app",
		"DATABASE_URL=postgres://ann:postgres@db/app":        "",
		"SMTP_PASSWORD=correct-horse-battery":                "X",
		"SSH_KEY_ASKPASS=ksshaskpass-with-a-wrapper":         "",
		"DB_SECRET=production-database-login":                "",
		"DB_PASSWORD=/run/secrets/db-password":               "",
		"POSTGRES_PASSWORD=postgres":                         "",
		"CACHE_KEY=3f2a9c71d2e94b6a":                         "",
		"BUILD_KEY=build-linux-amd64-v2-20240101":            "",
		"DEPLOY_KEY=~/.ssh/id_ed25519":                       "",
		"TOKEN_EXPIRY=1700000000000":                         "",
		"COMMIT=3f2a9c71d2e94b6a":                            "",
	} {
		var s Set
		s.AddEnviron([]string{pair})
		_, value, _ := strings.Cut(pair, "=")
		if got := s.MaskText(value); want == "" && got != value || want != "" && got != strings.ReplaceAll(want, "X", Mask) {
			t.Errorf("%s: got %q", pair, got)
		}
	}
}

func TestAMaskedValueNamesItsVariables(t *testing.T) {
	s := setOf(issued)
	s.AddEnviron([]string{"A_KEY=" + issued, "B_KEY=" + issued, "URL=https://u:" + issued + "@host"})
	var names []string
	for _, found := range s.In(issued[:25]) {
		names = found.Variables
	}
	if !slices.Equal(names, []string{"A_KEY", "B_KEY"}) {
		t.Errorf("got %v", names)
	}
}

func TestTheNameOfTheWorkingDirectoryIsNoSecret(t *testing.T) {
	const name = "my-long-project-name"
	before := setOf(name)
	before.Exempt("/src/" + name)
	after := setOf()
	after.Exempt("/src/" + name)
	after.Add(name)
	if before.Holds(name) || after.Holds(name) {
		t.Error("it is masked")
	}
}

func TestMaskJSON(t *testing.T) {
	s := setOf(issued, `odd"key\here1`, "Kp9&x7Lq")
	for record, want := range map[string]string{
		`{"text":"a KEY b","list":["KEY",1],"KEY":"\u00e9"}`: `{"text":"a X b","list":["X",1],"X":"\u00e9"}`,
		`["odd\"key\\here1\n"]`:                              `["X\n"]`,
		`["Kp9\u0026x7Lq"]`:                                  `["X"]`,
		`["Kp9&\u001b[0mx7Lq"]`:                              `["X"]`,
	} {
		if got := s.MaskJSON([]byte(strings.ReplaceAll(record, "KEY", issued))); string(got) != strings.ReplaceAll(want, "X", Mask) {
			t.Errorf("%s: got %s", record, got)
		}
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

func randomKey(random *rand.Rand, length int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	key := make([]byte, length)
	for i := range key {
		key[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(key)
}

func TestAStreamMasksASecretHoweverItIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		key := "tok_" + randomKey(random, 16+random.IntN(30))
		s := setOf(key, key[:18])
		colour := 1 + random.IntN(len(key)-1)
		text := "é " + key + key + " tok_ \x1b[1m" + key[:colour] + "\x1b[01;31m\x1b[K" + key[colour:] + "\n" + key[9:] + "é\n"
		for size := 1; size <= len(text); size++ {
			stream := Stream{Set: s}
			got := ""
			for chunk := range slices.Chunk([]byte(text), size) {
				got += stream.Next(string(chunk))
			}
			if held := stream.Flush(); held != "" {
				t.Fatalf("in chunks of %d, a finished line is held back: %q", size, held)
			}
			visible := uncolour(got).visible
			for at := range len(key) - 5 {
				if strings.Contains(visible, key[at:at+6]) {
					t.Fatalf("in chunks of %d, %q shows %q", size, got, key[at:at+6])
				}
			}
			if strings.Count(got, Mask) != 4 || !strings.Contains(got, " tok_ ") || strings.Count(got, "é") != 2 {
				t.Fatalf("in chunks of %d: %q", size, got)
			}
		}
	}
}

func FuzzAStreamLosesNoText(f *testing.F) {
	f.Add("sk-ant \x1b[3", "1msk-an\x1b")
	f.Fuzz(func(t *testing.T, first, second string) {
		stream := Stream{Set: setOf(issued)}
		got := stream.Next(first) + stream.Next(second) + stream.Flush()
		if got != first+second && !strings.Contains(got, Mask) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAStreamHoldsBackABoundedAmount(t *testing.T) {
	stream := Stream{Set: setOf("Kp9xKp9xKp9x")}
	for range 100 {
		stream.Next(strings.Repeat("Kp9x", 4<<10))
		if len(stream.tail) > maxHeld {
			t.Fatalf("it holds %d bytes", len(stream.tail))
		}
	}
}

func fiftySecrets() (environ []string) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 50 {
		environ = append(environ, fmt.Sprintf("SERVICE_%d_TOKEN=tok_%s", i, randomKey(random, 36)))
	}
	return environ
}

// An export with --redact masks every text of a session, and may know thousands of secrets.
func BenchmarkMaskWithThousandsOfSecrets(b *testing.B) {
	s := setOf(issued)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		s.Add(fmt.Sprintf("K%016x%016x", random.Uint64(), random.Uint64()))
	}
	for b.Loop() {
		s.MaskText("The key is " + issued)
	}
}

func BenchmarkAddFiftySecrets(b *testing.B) {
	environ := fiftySecrets()
	for b.Loop() {
		new(Set).AddEnviron(environ)
	}
}

func BenchmarkMaskOutput(b *testing.B) {
	var s Set
	environ := fiftySecrets()
	s.AddEnviron(environ)
	var chunk []byte
	for i := 0; len(chunk) < 32<<10; i++ {
		chunk = fmt.Appendf(chunk, "ok  \tinternal/package%d\t%d.%03ds coverage: %d%% of statements\n", i*7, i%9, i, i%100)
	}
	chunk = append(chunk, environ[0]...)
	w := s.Writer(io.Discard)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		w.Write(chunk)
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(issued, issued[:20]+"Other9Ending", "a "+issued[:9], issued[11:])
	f.Add("abababababab", "babababa", "aba", "bab")
	f.Add(strings.Repeat("_", 167), "bababa00", "_", "b")
	f.Fuzz(func(t *testing.T, first, second, before, after string) {
		if len(first) < minLength || len(second) < minLength {
			return
		}
		var x index
		x.add(first, new(Secret))
		x.add(second, new(Secret))
		text := before + first + after + second
		masked := make([]bool, len(text))
		end := 0
		for _, span := range x.find(text) {
			if span.Start < end || span.End-span.Start < minLength {
				t.Fatalf("the span %v follows one that ends at %d", span, end)
			}
			end = span.End
			for i := span.Start; i < end; i++ {
				masked[i] = true
			}
		}
		for i := range len(text) {
			for _, value := range []string{first, second} {
				if strings.HasPrefix(text[i:], value) && slices.Contains(masked[i:i+len(value)], false) {
					t.Errorf("part of %q shows at %d", value, i)
				}
			}
		}
	})
}

func TestSecretsWithCommonPartsAreAllFoundWithBoundedWork(t *testing.T) {
	var values []string
	for i := range 1000 {
		values = append(values, fmt.Sprintf("Zq7production%08xKw9staging", uint32(i)*2654435761))
	}
	values = append(values, "Zq7production", "Kw9staging") // every window of these is common
	s := setOf(values...)
	for _, value := range values {
		if got := s.MaskText("a " + value + " b"); got != "a "+Mask+" b" {
			t.Fatalf("%s became %q", value, got)
		}
	}
	if got := s.MaskText(values[999][:18]); got != Mask {
		t.Errorf("the start of a late secret became %q", got)
	}
	if places := len(s.index.windows[windowAt("producti", 0)]); places != maxSharing {
		t.Errorf("a common word is compared with %d secrets", places)
	}
}
