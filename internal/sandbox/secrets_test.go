package sandbox

import (
	"testing"

	"tau/internal/secret"
)

func TestPasswordsInValues(t *testing.T) {
	for _, value := range []string{
		"postgres://me:word@db/app",
		"redis://:word@cache",
		"postgres://me:wo#rd@db/app",
		"postgres://me:100%word@db/app",
		"postgres://me:wo/rd+@db/app",
		"postgres://me@corp:word@db/app",
		"jdbc:mysql://me:word@db/app",
		"https://one.example/simple https://me:word@two.example/simple",
		"https://one.example,https://me:word@two.example",
		"jdbc:postgresql://db/app?user=me&password=word",
		"me:word@tcp(db:3306)/app",
		"me:word@unix(/run/db.sock)/app",
		"Server=db;User Id=me;Password=word;",
		"-Dhttp.proxyPassword=word",
		"https://0123456789abcdef0123@errors.example/7",
	} {
		if !hasPassword(value) {
			t.Errorf("%q is let in", value)
		}
	}
	for _, value := range []string{
		"/usr/bin:/opt/node@20/bin",
		"ssh://git@host:22/repo",
		"https://first.lastname-long@host/repo",
		"git@host:team/repo.git",
		"me@tcp(db:3306)/app",
		"http://localhost:4873/@team/package",
		"http://[::1]:4873/@team/package",
		"https://host/a:b@c",
		"http://host:80 me@example.com",
		"http://host:80,ssh://git@host",
		"postgres://db/app?password=",
	} {
		if hasPassword(value) {
			t.Errorf("%q is kept out", value)
		}
	}
}

func TestTokensWithOtherNames(t *testing.T) {
	for _, name := range []string{"CI_JOB_JWT", "CI_JOB_JWT_V2", "SLACK_WEBHOOK_URL"} {
		if !(&Policy{Secrets: new(secret.Set)}).isSecret(name, "x") {
			t.Errorf("%s is let in", name)
		}
	}
}
