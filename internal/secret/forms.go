package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

// A form is one way in which a secret appears in text.
type form struct {
	// hints are texts of which a line must have one for pattern to be tried on it.
	// With no hints, pattern is tried right after each name that looks secret.
	hints hints
	// pattern ignores case. The secret is the first of its groups that matched.
	pattern string
	accept  func(name, value string) bool
	// example has «» around the secret. The tests run it.
	example string
}

type hints []string

// Parts of patterns.
const (
	quoted     = `(?:"""(.+?)"""|N?'([^'\n]+)'|\\"([^"\n]+?)\\"|"((?:[^"\\\n]|\\.)+)")`
	bare       = "([^\\s\"'`]+)"
	argument   = `(?:` + quoted + `|` + bare + `)`
	inSentence = "`?([^\\s\"'`(]+?)[.,;)}\\\\]*(?:[\\s\"'`]|$)" // a word, without the punctuation after it
	options    = `\b(?:[^\n|;&]|\\\n)*?\s`                      // the rest of a command, up to one of its words
	endName    = `\\?["']?\]?[ \t]*`
	endLine    = `[ \t]*(?:[ \t]#.*)?\r?(?:\n|$)`
	newLine    = `[ \t]*\r?\n[-+ \t]*`
)

var forms = [...]form{
	// After a name: variables, configuration files, flags and code.
	{nil, `:[-=]([^\s}]+)\}`, isPassword, "${ADMIN_PASSWORD:=«swordfish»}"},
	{nil, endName + `(?::=|=>|[?:]?=|:|: ?\w+ ?=| \w+ =)[ \t]*` + quoted, isLiteral, `{"password": "«two words»"}`},
	{nil, `="?([^\s"'` + "`" + `]+?)(?:[&;,][\w.-]+=|;\w+ \w+=|[;,)]*(?:[\s"'` + "`" + `]|\\n|$))`, isAssignment, `SMTP_PASSWORD=«Kp9&x»`},
	{nil, `(?:[ \t]*:[ \t]*|[ \t]+[?:]?=[ \t]*|=[ \t]+)([^\s"'](?:\S*[^\s"'])?)` + endLine, isSetting, "password: «swordfish»"},
	{nil, `\\?["']?[ \t]*(?:=>|:=|:|=[ \t]|is[ \t]|===? ?["'])[ \t]*` + inSentence, isMentioned, "the password is «Kp9xQ2mZ», thanks"},
	{nil, `[ \t]+` + argument, isFlagValue, "login --password «swordfish» --user ann"},
	{nil, `[ \t]+` + quoted, isPassword, "ALTER ROLE app PASSWORD '«swordfish»';"},
	{nil, `[ \t]+` + bare + endLine, isDirective, "ENV DB_PASSWORD «swordfish»"},
	{nil, `(?:["'],[ \t]*|\()` + quoted + `[ \t]*\)`, isPassword, `define('DB_PASSWORD', '«swordfish»');`},
	{nil, `(?: [\w ="']*)?>(?:<!\[CDATA\[)?([^<\n]+?)(?:\]\]>)?</`, isLiteral, "<password>«swordfish»</password>"},
	{nil, `["']?,?(?:[ \t]+|` + newLine + `)["']?(?:value|default)["']?[ \t]*[:=][ \t]*` + argument, isLiteral, "- name: DB_PASSWORD\n  value: «swordfish»"},
	{nil, `(?:</\w+>|">)\s*<(?:value|string)>([^<\n]+)</`, isLiteral, "<key>Password</key><string>«swordfish»</string>"},
	{nil, `: [|>]-?` + newLine + `(\S+)` + endLine, isSetting, "password: >-\n  «swordfish»"},
	{nil, `">([^<\n]+)</`, isPassword, `<property name="db.password">«swordfish»</property>`},
	{nil, ` ?= ?\w*\(["'][^"']*["'], ?` + quoted + `\)`, isAuth, `get(url, auth=("ann", "«swordfish»"))`},
	{nil, `" \{[^{}]*?\bdefault *= *` + quoted, isLiteral, "variable \"db_password\" {\n  type = string\n  default = \"«swordfish»\"\n}"},
	{nil, `\r?\n(?:[^-\n].*\n)*?(?:string)?data:\r?\n +(\S[^\r\n]*(?:\r?\n +\S[^\r\n]*)*)`, isManifest, "kind: Secret\ndata:\n  «db-url: c3dvcmRmaXNo»"},

	// Headers.
	{nil, `: ([^\s"']+)["']`, isHeader, `curl -H "X-Api-Key: «swordfish»"`},
	{hints{"uthorization", "UTHORIZATION"}, `authorization["']?[:=,] ?["']?(?:basic|bearer|token|bot|apikey|key|ssws|splunk|negotiate|ntlm) ([\w.~+/=:|!@#%^&*-]+)`, isHeaderValue, "Authorization: Token «swordfish»"},
	{hints{"earer ", "Basic "}, `\b(?:bearer|basic) ([\w.~+/=-]+)`, isIssued, "with Bearer «abcdef0123456789»"},
	{hints{"ookie: "}, `\bcookie: (\w[\w.-]*=[^\r\n"']+)`, isCookie, "Cookie: «theme=dark; sid=a81f0c77d2e94b6a»"},

	// Addresses.
	{hints{"@"}, `://[^\s:/"'\[]*:((?:[^\s/"'@]|[^\s/"']*[^\s/"'\d][^\s/"']*/|@[^\s/"',@]*@)*?[^\s/"']*)@[\w\[$({/]`, isAnyValue, "postgres://ann:«p@ss»@db/app"},
	{hints{"@"}, `://(\w{16,})(?::|:x-oauth-basic)?@`, isIssued, "https://«0123456789abcdef0123»@errors.example/7"},
	{hints{"@tcp(", "@unix("}, `\w:([^\s"']+)@(?:tcp|unix)\(`, isAnyValue, "app:«swordfish»@tcp(db)/app"},
	{hints{"sqlplus", ":thin:", "expdp", "impdp"}, `(?:(?:sqlplus|expdp|impdp)` + options + `|:thin:)\w+/([^\s@]+)`, isAnyValue, "sqlplus scott/«tiger»@db"},
	{hints{":5432:", ":*:"}, `(?m)[\w*]:(?:5432|\*):[\w*-]+:[\w*-]+:([^\s"']+)`, isAnyValue, "db:5432:app:ann:«swordfish»"},
	{hints{"hooks.slack.com", "/api/webhooks/"}, `(?:hooks\.slack\.com/\w+|/api/webhooks)/([\w/-]+)`, isIssued, "https://hooks.slack.com/services/«T01/B02/x8Kq2LmZ»"},

	// Command lines.
	{hints{"curl", "http ", "https "}, `\b(?:curl|https? )` + options + `(?:-[a-z]*u ?|--(?:proxy-)?user[ =]|-a |--auth[ =])(?:"[^:"\s]*:([^"]+)"|'[^:'\s]*:([^']+)'|[^:\s]*:` + argument + `)`, isAnyValue, "curl -u admin:«swordfish» https://example.com"},
	{hints{"mysql", "mariadb", "7z", "rar "}, `\b(?:mysql\w*|mariadb|7za?|(?:un)?rar)` + options + `(?-i:-p)` + argument, isAnyValue, "mysql -uroot -p«swordfish» app"},
	{hints{"sshpass", "login", "mongo", "cqlsh"}, `\b(?:sshpass|login|mongo\w*|cqlsh)` + options + `(?-i:-p) ?` + argument, isNoPort, "docker login -u ann -p «swordfish»"},
	{hints{"sqlcmd", "zip", "mosquitto_", "ipmitool", "bcp "}, `\b(?:sqlcmd|(?:un)?zip|mosquitto_\w+|ipmitool|bcp)` + options + `(?-i:-P) ?` + argument, isAnyValue, "sqlcmd -U sa -P «swordfish»"},
	{hints{"-cli"}, `\b(?:redis|valkey)-cli` + options + `(?:-a|auth) ` + argument, isAnyValue, "redis-cli -a «swordfish» ping"},
	{hints{"ldap", "security "}, `\b(?:ldap[a-z]+|security add-[\w-]+)` + options + `(?-i:-w) ` + argument, isAnyValue, "ldapsearch -D cn=admin -w «swordfish»"},
	{hints{"openssl"}, `\bopenssl` + options + `(?:["']?pass:|(?-i:-k) )` + argument, isAnyValue, "openssl rsa -passin pass:«swordfish»"},
	{hints{"smbclient", "rpcclient"}, `client` + options + `(?:-U ?|--user=)\S+?%` + bare, isAnyValue, "smbclient //host/share -U ann%«swordfish»"},
	{hints{"htpasswd", "rabbitmqctl"}, `\b(?:htpasswd -\w*b\w* \S+|rabbitmqctl (?:add_user|change_password)) \S+ ` + argument, isAnyValue, "htpasswd -b users ann «swordfish»"},
	{hints{"sudo -S", "-stdin", "chpasswd"}, `\b(?:echo|printf)(?: -n)? (?:["']?\w+:([^\s"']+)["']?|` + argument + `) ?\|[^|\n]*(?:sudo -S|-stdin|chpasswd)`, isAnyValue, "echo «swordfish» | sudo -S true"},
	{hints{"vault login", "mysqladmin", "ssh-keygen"}, `\b(?:vault login|mysqladmin` + options + `password|ssh-keygen` + options + `-N) ` + argument, isNoCode, "vault login «swordfish»"},
	{hints{"SecureString"}, `ConvertTo-SecureString (?:-String )?` + quoted, isAnyValue, `ConvertTo-SecureString "«swordfish»" -AsPlainText`},

	// Other files.
	{hints{"login "}, `\blogin [^\s-]\S*\s+password ` + argument, isAnyValue, "machine example.com login ann password «swordfish»"},
	{hints{"password ", "requirepass ", "masterauth ", "rootpw ", "bindpw "}, `(?m)^[-+ \t]*(?:password|requirepass|masterauth|rootpw|bindpw) +([^\s=:]\S*)` + endLine, isNoCode, "requirepass «swordfish»"},
	{hints{"IDENTIFIED", "identified"}, `\bidentified (?:with \w+ )?by ` + quoted, isAnyValue, "CREATE USER app IDENTIFIED BY '«swordfish»';"},
}

// tokenPrefixes are what issuers put at the start of their keys so that scanners can find them.
const tokenPrefixes = "sk- sk_live_ sk_test_ rk_live_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxa- xoxb- " +
	"xoxp- xapp- AKIA ASIA AIza ya29. GOCSPX- hf_ npm_ pypi- gsk_ xai- pplx- csk- nvapi- r8_ dop_v1_ dckr_pat_ shpat_ hvs. SG. eyJ"

// maxLookahead is how far past a name its value is looked for, which keeps the search linear.
const maxLookahead = 512

var compiled [len(forms)]atomic.Pointer[regexp.Regexp]

// patternOf compiles a form's pattern when it is first needed.
func patternOf(i int) *regexp.Regexp {
	if compiled[i].Load() == nil {
		flags := "(?i)"
		if forms[i].hints == nil {
			flags += "^"
		}
		compiled[i].Store(regexp.MustCompile(flags + forms[i].pattern))
	}
	return compiled[i].Load()
}

// Find returns the places of what looks like a secret in text, in order and without overlaps. It
// goes by forms and names, so it can miss a secret or take something else for one.
func Find(text string) []Span {
	found := slices.Concat(findPrivateKeys(text), findByWord(text), findByHint(text))
	slices.SortFunc(found, func(a, b Span) int { return a.Start - b.Start })
	var spans []Span
	for _, span := range found {
		spans = merge(spans, span)
	}
	return spans
}

// findPrivateKeys finds what is between a PEM header and its footer, or the end of a key that was cut short.
func findPrivateKeys(text string) (spans []Span) {
	for rest := text; ; {
		_, after, found := strings.Cut(rest, "-----BEGIN ")
		if !found {
			return spans
		}
		label, body, _ := strings.Cut(after, "-----")
		rest = body
		if !strings.Contains(label, "PRIVATE KEY") {
			continue
		}
		start := len(text) - len(body)
		body, rest, _ = strings.Cut(body, "-----END ")
		if len(body) > 32 {
			spans = append(spans, Span{Start: start, End: start + len(body)})
		}
	}
}

// findByWord finds the words that are tokens, and the values that follow a secret's name.
func findByWord(text string) (spans []Span) {
	for start := 0; start < len(text); start++ {
		end := start + prefixLength(text[start:], isWordByte)
		if end-start < 2 {
			continue
		}
		word := text[start:end]
		tokenStart := end - len(strings.TrimLeft(word, "-")) // after the mark of a diff
		if token := text[tokenStart:min(len(text), tokenStart+maxLookahead)]; hasTokenPrefix(token) {
			token = text[tokenStart:][:prefixLength(text[tokenStart:], isTokenByte)]
			end = tokenStart + len(strings.TrimRight(token, "."))
			spans = append(spans, Span{Start: tokenStart, End: end})
		} else if IsName(word) && !isPartOfAddress(text[:start], text[end:]) {
			spans = appendValue(spans, text, word, end)
		}
		start = end
	}
	return spans
}

// isPartOfAddress reports whether the word between two texts is a piece of something longer that has colons
// in it, such as a list of folders, a host and its port, an image and its tag, or a name in a namespace.
func isPartOfAddress(before, after string) bool {
	rest, hasColon := strings.CutPrefix(after, ":")
	if !hasColon || rest == "" || strings.ContainsAny(rest[:1], " \t\"'") {
		return false
	}
	return rest[0] == ':' || strings.HasSuffix(before, ":") || strings.HasSuffix(before, "/")
}

// appendValue adds the secret that follows a name, which ends at text[end], if there is one.
func appendValue(spans []Span, text, name string, end int) []Span {
	window := text[end:min(len(text), end+maxLookahead)]
	for i := 0; forms[i].hints == nil; i++ {
		span, ok := forms[i].secretIn(name, window, patternOf(i).FindStringSubmatchIndex(window))
		if !ok {
			continue
		}
		if span.End == maxLookahead { // the value goes on
			span.End += prefixLength(text[end+span.End:], func(c byte) bool { return c > ' ' && c != '"' && c != '\'' })
		}
		return append(spans, Span{Start: end + span.Start, End: end + span.End})
	}
	return spans
}

// findByHint tries each form on the lines that have one of its hints.
func findByHint(text string) (spans []Span) {
	for i := range forms {
		for _, hint := range forms[i].hints {
			for end := 0; strings.Contains(text[end:], hint); {
				at := end + strings.Index(text[end:], hint)
				start := strings.LastIndexByte(text[:at], '\n') + 1
				end = endOfCommand(text, at)
				for _, groups := range patternOf(i).FindAllStringSubmatchIndex(text[start:end], -1) {
					if span, ok := forms[i].secretIn("", text[start:end], groups); ok {
						spans = append(spans, Span{Start: start + span.Start, End: start + span.End})
					}
				}
			}
		}
	}
	return spans
}

// endOfCommand returns the end of the line that has text[at], and of the lines that a backslash joins to it.
func endOfCommand(text string, at int) int {
	for line := range strings.Lines(text[at:]) {
		at += len(line)
		if !strings.HasSuffix(line, "\\\n") {
			break
		}
	}
	return at
}

// secretIn returns the first group that matched, if the form accepts it.
func (f *form) secretIn(name, text string, groups []int) (span Span, ok bool) {
	for i := 2; i < len(groups); i += 2 {
		if start, end := groups[i], groups[i+1]; start < end {
			return Span{Start: start, End: end}, !isPlaceholder(text[start:end]) && f.accept(name, text[start:end])
		}
	}
	return span, false
}

func isTokenByte(c byte) bool { return isWordByte(c) || c == '.' }

// hasTokenPrefix reports whether text starts with a key that its prefix gives away.
func hasTokenPrefix(text string) bool {
	token := text[:prefixLength(text, isTokenByte)]
	if len(token) < 20 || !strings.Contains(tokenPrefixes, token[:3]) {
		return false
	}
	for prefix := range strings.SplitSeq(tokenPrefixes, " ") {
		if rest, ok := strings.CutPrefix(token, prefix); ok {
			return hasDigit(rest) || rest != strings.ToLower(rest) || looksIssued(rest)
		}
	}
	return false
}

// The functions below decide whether the value that a form matched is a secret.

func isAnyValue(_, _ string) bool { return true }

func isIssued(name, value string) bool { return looksIssued(value) && !isCode(name, value) }

func isNoCode(_, value string) bool { return value[0] != '-' && !isCode("password", value) }

func isAuth(name, _ string) bool { return name == "auth" }

func isManifest(name, _ string) bool { return name == "Secret" }

func isHeader(name, value string) bool { return strings.Contains(name, "-") && isLiteral(name, value) }

func isNoPort(_, value string) bool {
	return strings.Trim(value, digits+":") != "" || len(value) > 5 && !strings.Contains(value, ":")
}

func isHeaderValue(_, value string) bool { return !IsName(value) && value != "header" }

func isCookie(_, value string) bool { return len(value) >= issuedLength }

// IsNamedValue reports whether a value that is certainly data, such as a member of a JSON object, is a
// secret by its name.
func IsNamedValue(name, value string) bool {
	return IsName(name) && !isPlaceholder(value) && isLiteral(name, value)
}

// isLiteral judges a value that is certainly data, such as a quoted string.
func isLiteral(name, value string) bool {
	if strings.Contains(value, " ") { // a passphrase, or a message about one
		return kindOf(name) == password && !slices.ContainsFunc(strings.Fields(value), IsName)
	}
	isVariableName := !hasLower(value) && IsName(value) && !looksIssued(value)
	switch {
	case isPath(value) || isVariableName:
		return false
	case kindOf(name) == password || strings.HasSuffix(strings.ToLower(name), "pass"):
		return true
	case isList(value):
		return false
	case strings.HasPrefix(name, "--"), !hasLower(name) && hasLower(value) && hasDigit(value):
		return isCredential(value) || isLongWithDigit(name, value)
	}
	return looksIssued(value) || isLongWithDigit(name, value)
}

// isList reports whether a value is several words or numbers, as in "debug,h2=info". A list of keys is not.
func isList(value string) bool {
	isListByte := func(c byte) bool { return isTokenByte(c) || strings.IndexByte(",;=:/*", c) >= 0 }
	return prefixLength(value, isListByte) == len(value) && strings.ContainsAny(value, ",;") && !hasRandomPart(value)
}

// isLongWithDigit reports whether a value is too unusual to be a word, given the secret's name before it.
func isLongWithDigit(name, value string) bool {
	least := 12
	if kindOf(name) == password {
		least = 6
	}
	return len(value) >= least && hasDigit(value) && !isPath(value)
}

// isMentioned judges a value in the middle of a line, which may be part of a sentence or of a program.
func isMentioned(name, value string) bool {
	return (looksIssued(value) || isLongWithDigit(name, value)) && isLiteral(name, value) && !isCode(name, value)
}

func isPassword(name, value string) bool { return kindOf(name) == password && isLiteral(name, value) }

// isAssignment judges the unquoted value of NAME=value, which may also be a keyword argument in a program.
func isAssignment(name, value string) bool {
	isCall := (strings.Contains(value, "(") || strings.HasSuffix(value, "]")) && isExpression(value)
	if strings.HasSuffix(name, "_TOKEN") || strings.HasSuffix(name, "_AUTH") {
		name = "PASSWORD" // in an environment, such a name has no other meaning
	}
	return isLiteral(name, value) && (!isCode(name, value) || !hasLower(name) && !isCall && !isKeyword(value))
}

// isSetting judges an unquoted value in a configuration file, which may also be an expression in a program.
func isSetting(name, value string) bool {
	isTestReport := name == "PASS"
	return !isTestReport && isLiteral(name, value) && !isCode(name, value)
}

func isFlagValue(name, value string) bool {
	isFlag := strings.HasPrefix(name, "-") && !strings.HasPrefix(name, "--no-")
	return isFlag && value[0] != '-' && isLiteral(name, value) && !isKeyword(value)
}

// isDirective judges a value that only a space separates from its name, as it would in a sentence.
func isDirective(name, value string) bool {
	isVariable := strings.Contains(name, "_") && isPassword(name, value) && !strings.ContainsAny(value, ":.{(=")
	return value[0] != '-' && isSetting(name, value) && (isVariable || isCredential(value) && !strings.HasSuffix(value, "."))
}

// isCode reports whether the unquoted value after a name reads as part of a program.
func isCode(name, value string) bool {
	return isSecretVariable(value) || isKeyword(value) || isExpression(value) && !onlyResemblesCode(name, value)
}

// onlyResemblesCode reports whether what parses as an expression is more likely a secret. Generated
// secrets have brackets and dots too, and a chosen password may be dotted words with a digit among them.
func onlyResemblesCode(name, value string) bool {
	if strings.ContainsAny(value, "([{<") {
		isOpen := !strings.ContainsAny(value, "(<") && !strings.ContainsAny(value[len(value)-1:], "]}{,;")
		return isOpen && looksIssued(value) && (kindOf(name) == password || !strings.ContainsAny(value, "]}"))
	}
	first, _, isDotted := strings.Cut(value, ".")
	last := value[strings.LastIndexByte(value, '.')+1:]
	isSecretMember := (isLower(value[0]) || value[0] == '*') && IsName(last) // such as form.password2
	return isDotted && hasDigit(value) && !isSecretMember && (kindOf(name) == password || looksIssued(first))
}

// isSecretVariable reports whether value is a name such as password, new_password or apiKey.
func isSecretVariable(value string) bool {
	words := slices.Collect(nameWords(value))
	isIdentifier := !strings.ContainsFunc(value, func(r rune) bool { return r != '_' && !isLetter(byte(r)) })
	if !isIdentifier || len(words) == 0 || len(words) > 2 || !isLower(words[0][0]) {
		return false
	}
	last := words[len(words)-1]
	return IsName(last) && !IsName(last[1:])
}

// isExpression reports whether value is a call, an index, a member of an object or the end of a statement.
func isExpression(value string) bool {
	value = strings.TrimLeft(value, "!&*@$")
	name := value[:prefixLength(value, isWordByte)]
	rest := value[len(name):]
	switch {
	case rest == "":
		return false
	case strings.ContainsAny(rest[:1], "([{<"):
		return !hasDigit(name) || strings.ContainsAny(rest[len(rest)-1:], "([{<)]}>,;")
	case strings.Trim(rest, ",;):") == "":
		return isPlainName(name)
	}
	member := strings.TrimLeft(rest, "?!")
	member, isMember := strings.CutPrefix(strings.NewReplacer("::", ".", "->", ".").Replace(member), ".")
	return isMember && member != "" && !hasDigit(member[:1]) && (isExpression(member) || isPlainName(member))
}

func isPlainName(text string) bool {
	text = strings.TrimRight(text, "!?,;:)}")
	return prefixLength(text, isWordByte) == len(text) && !looksIssued(text)
}

func isKeyword(value string) bool {
	const keywords = " string str bytes text any unknown bool boolean int number object null nil none undefined true false " +
		"yes no on off required optional await new function async await lambda value input to for and or if the is "
	return strings.Contains(keywords, " "+strings.ToLower(strings.TrimRight(value, "?!"))+" ")
}
