//go:build external

// Package clouds compares what tau sends to Azure, Vertex and Bedrock with what
// their official SDKs send, on loopback and with made-up credentials.
//
// An SDK is given the request that tau sends to the vendor's own API for the same
// conversation. So each side makes the cloud's request from the same start.
//
// Anthropic's SDKs are pinned to the last releases that speak API version
// 2023-06-01, as tau does. Bedrock lacks the later version for some models.
package clouds

import (
	"encoding/json"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

const (
	key   = "made-up-key-0123456789"
	token = "made-up-token-0123456789"

	googleKey = "AIza-made-up-0123456789"
	jwt       = "eyJmade.up.0123456789abcdef"
)

var (
	lasting   = awsKey{AccessKeyID: "AKIDMADEUP", SecretAccessKey: "made/up+secret0123456789"}
	temporary = awsKey{AccessKeyID: "ASIDMADEUP", SecretAccessKey: "made/up+secret9876543210", SessionToken: token}

	awsEnv = []string{"AWS_REGION=eu-west-1", "AWS_ACCESS_KEY_ID=" + lasting.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + lasting.SecretAccessKey}
	place  = []string{"GOOGLE_CLOUD_PROJECT=my-project", "GOOGLE_CLOUD_LOCATION=europe-west4"}
)

const exportCredentials = `!printf '{\n  "Version": 1,\n  "AccessKeyId": "ASIDMADEUP",\n` +
	`  "SecretAccessKey": "made/up+secret9876543210",\n  "SessionToken": "` + token + `"\n}\n'`

var cases = map[string]struct {
	tau setUp
	sdk job
}{
	"Azure with a key and a deployment": {
		setUp{model: "azure/gpt-6.2-sol", path: "/openai/v1",
			env: []string{"AZURE_OPENAI_API_KEY=" + key, "AZURE_OPENAI_DEPLOYMENT_NAME_MAP=o3=a, gpt-6.2-sol=ours"}},
		job{Sender: "azureResponses", Model: "ours", Key: key, Version: "v1"},
	},
	"Azure with an Entra token": {
		setUp{model: "azure/gpt-4.1", path: "/openai/v1", savedKey: "!echo " + jwt},
		job{Sender: "azureResponses", Model: "gpt-4.1", Token: jwt, Version: "v1"},
	},
	"Azure chat with a dated version": {
		setUp{model: "azure/deepseek-v4-pro", path: "/openai",
			env: []string{"AZURE_OPENAI_AD_TOKEN=" + token, "AZURE_OPENAI_API_VERSION=2024-10-21"}},
		job{Sender: "azureChat", Model: "deepseek-v4-pro", Token: token, Version: "2024-10-21"},
	},
	"Gemini with a key alone": {
		setUp{model: "google-vertex/gemini-4-argon", env: []string{"GOOGLE_CLOUD_API_KEY=" + googleKey}},
		job{Sender: "vertexGemini", Model: "gemini-4-argon", Key: googleKey},
	},
	"Gemini with a key and a location": {
		setUp{model: "google-vertex/gemini-4-argon", savedKey: "!echo " + googleKey, env: place},
		job{Sender: "vertexGemini", Model: "gemini-4-argon", Key: googleKey, Project: "my-project", Region: "europe-west4"},
	},
	"Gemini with a token": {
		setUp{model: "google-vertex/gemini-3.8-flash", savedKey: "!echo " + token, env: place},
		job{Sender: "vertexGemini", Model: "gemini-3.8-flash", Token: token, Project: "my-project", Region: "europe-west4"},
	},
	"Claude on Vertex": {
		setUp{model: "google-vertex/claude-haiku-4-5@20251001", path: "/v1", savedKey: "!echo " + token, env: place},
		job{Sender: "vertexClaude", Model: "claude-haiku-4-5@20251001", Token: token, Project: "my-project", Region: "europe-west4"},
	},
	"Bedrock with a key": {
		setUp{model: "amazon-bedrock/anthropic.claude-opus-5-5", path: "/anthropic",
			env: append([]string{"AWS_BEARER_TOKEN_BEDROCK=" + key}, awsEnv...)},
		job{Sender: "bedrock", Model: "anthropic.claude-opus-5-5", Key: key, Region: "eu-west-1"},
	},
	"Bedrock with an access key": {
		setUp{model: "amazon-bedrock/anthropic.claude-haiku-4-5", path: "/anthropic", env: awsEnv},
		job{Sender: "bedrock", Model: "anthropic.claude-haiku-4-5", AWS: lasting, Region: "eu-west-1"},
	},
	"Bedrock with a profile's session": {
		setUp{model: "amazon-bedrock/anthropic.claude-opus-5-5", path: "/anthropic", savedKey: exportCredentials, env: awsEnv},
		job{Sender: "bedrock", Model: "anthropic.claude-opus-5-5", AWS: temporary, Region: "eu-west-1"},
	},
}

func TestRequestsEqualTheSDKs(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			got, model := s.askTau(c.tau)
			plain := s.askVendor(model)

			c.sdk.BaseURL = s.url + c.tau.path
			c.sdk.Body = plain.body
			c.sdk.Headers = optionHeaders(plain.header)
			s.runSDK(c.sdk)
			want := <-s.requests

			if got.uri != want.uri {
				t.Errorf("tau asked for %s, the SDK for %s", got.uri, want.uri)
			}
			if a, b := meaningful(got.header), meaningful(want.header); !reflect.DeepEqual(a, b) {
				t.Errorf("the headers of tau are\n%v\nand of the SDK\n%v", a, b)
			}
			if !reflect.DeepEqual(decode(t, got.body), decode(t, want.body)) {
				t.Errorf("the body of tau is\n%s\nand of the SDK\n%s", got.body, want.body)
			}
		})
	}
}

// optionHeaders are those in which tau asks for something, as a caller of the SDK would.
func optionHeaders(header http.Header) map[string]string {
	options := map[string]string{}
	for _, name := range []string{"Anthropic-Beta", "Session-Id", "X-Client-Request-Id"} {
		if value := header.Get(name); value != "" {
			options[name] = value
		}
	}
	return options
}

var libraryHeader = regexp.MustCompile(`^(accept.*|connection|content-length|sec-fetch-mode|user-agent|x-stainless-.*|x-goog-api-client)$`)

// meaningful leaves out what HTTP libraries add, and what depends on the moment
// or on the exact bytes. TestSignatureEqualsTheAWSSigners checks those.
func meaningful(header http.Header) map[string]string {
	kept := map[string]string{}
	for name := range header {
		value := header.Get(name)
		name = strings.ToLower(name)
		switch {
		case libraryHeader.MatchString(name):
		case name == "x-amz-date" || name == "x-amz-content-sha256":
			kept[name] = "set"
		default:
			kept[name] = regexp.MustCompile(`/\d{8}/|, SignedHeaders=.*`).ReplaceAllString(value, "*")
		}
	}
	return kept
}

func decode(t *testing.T, body []byte) (value any) {
	if err := json.Unmarshal(body, &value); err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	return value
}

func TestSignatureEqualsTheAWSSigners(t *testing.T) {
	for path, access := range map[string]awsKey{"/anthropic": lasting, "/a b/é:1?z=2&z=1&a-b=c d&a=*": temporary} {
		s := newServer(t)
		got, _ := s.askTau(setUp{model: "amazon-bedrock/anthropic.claude-haiku-4-5", path: strings.ReplaceAll(path, " ", "%20"), env: []string{
			"AWS_REGION=us-east-2", "AWS_ACCESS_KEY_ID=" + access.AccessKeyID,
			"AWS_SECRET_ACCESS_KEY=" + access.SecretAccessKey, "AWS_SESSION_TOKEN=" + access.SessionToken,
		}})
		signedAt, err := time.Parse("20060102T150405Z", got.header.Get("X-Amz-Date"))
		if err != nil || time.Since(signedAt).Abs() > 5*time.Minute {
			t.Fatalf("signed at %v: %v", signedAt, err)
		}
		// The signer adds the date, the body's hash and the session token for itself.
		headers := map[string]string{"host": strings.TrimPrefix(s.url, "http://")}
		for _, name := range []string{"content-type", "anthropic-version", "anthropic-beta"} {
			headers[name] = got.header.Get(name)
		}
		want := s.runSDK(job{
			Sender: "sign", BaseURL: s.url + got.uri, Headers: headers, Text: string(got.body),
			AWS: access, Region: "us-east-2", Time: signedAt,
		})
		if signature := got.header.Get("Authorization"); signature != want {
			t.Errorf("%s:\n got %s\nwant %s", got.uri, signature, want)
		}
	}
}
