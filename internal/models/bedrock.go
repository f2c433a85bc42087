package models

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"tau/loop"
	"tau/loop/provider"
)

// bedrock is Claude on the Messages endpoint of Amazon Bedrock, which its SDK calls Mantle.
type bedrock struct{}

func awsRegion(p *providerInfo) (string, error) {
	return p.addressPart("region", "AWS_REGION", "AWS_DEFAULT_REGION")
}

func (bedrock) baseURL(p *providerInfo, given string) (string, error) {
	if given != "" {
		return given, nil
	}
	region, err := awsRegion(p)
	return "https://bedrock-mantle." + region + ".api.aws/anthropic", err
}

// adapt takes a Bedrock API key, the JSON that "aws configure export-credentials"
// prints, or with no key the access key in the environment.
func (bedrock) adapt(p *providerInfo, client *provider.Client, _ *loop.Model) error {
	if client.APIKey != "" && !strings.HasPrefix(client.APIKey, "{") {
		client.KeyHeader = "Authorization"
		return nil
	}
	access, accessErr := findAccessKey(p, client.APIKey)
	region, regionErr := awsRegion(p)
	p.config.Secrets.Add(access.SecretAccessKey)
	p.config.Secrets.Add(access.SessionToken)
	client.APIKey = "" // only a signature is sent
	client.Edit = func(request *http.Request, body []byte) []byte {
		access.sign(request, body, region)
		return body
	}
	return cmp.Or(accessErr, regionErr)
}

// findAccessKey reads the JSON that the AWS command printed, or the environment if exported is empty.
func findAccessKey(p *providerInfo, exported string) (access accessKey, err error) {
	if exported != "" {
		if json.Unmarshal([]byte(exported), &access) != nil || !access.isComplete() {
			return access, errors.New("the key is not JSON with an AccessKeyId and a SecretAccessKey")
		}
		return access, nil
	}
	access = accessKey{p.variable("AWS_ACCESS_KEY_ID"), p.variable("AWS_SECRET_ACCESS_KEY"), p.variable("AWS_SESSION_TOKEN")}
	if !access.isComplete() {
		return access, errors.New("half an access key: set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return access, nil
}

// An accessKey is an AWS credential, with the names that AWS gives it in JSON.
type accessKey struct {
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string
}

func (k accessKey) isComplete() bool { return k.AccessKeyID != "" && k.SecretAccessKey != "" }

// sign adds the headers of AWS Signature Version 4.
func (k accessKey) sign(request *http.Request, body []byte, region string) {
	stamp := time.Now().UTC().Format("20060102T150405Z")
	bodyHash := hash(body)
	request.Header.Set("X-Amz-Date", stamp)
	request.Header.Set("X-Amz-Content-Sha256", bodyHash)
	if k.SessionToken != "" {
		request.Header.Set("X-Amz-Security-Token", k.SessionToken)
	}

	names, headers := canonicalHeaders(request)
	canonical := strings.Join([]string{
		request.Method, canonicalPath(request.URL), canonicalQuery(request.URL), headers, names, bodyHash,
	}, "\n")
	scopeParts := []string{stamp[:len("20060102")], region, "bedrock-mantle", "aws4_request"}
	scope := strings.Join(scopeParts, "/")

	signingKey := []byte("AWS4" + k.SecretAccessKey)
	for _, part := range scopeParts {
		signingKey = mac(signingKey, part)
	}
	const algorithm = "AWS4-HMAC-SHA256"
	signature := mac(signingKey, strings.Join([]string{algorithm, stamp, scope, hash([]byte(canonical))}, "\n"))
	request.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x",
		algorithm, k.AccessKeyID, scope, names, signature))
}

// canonicalHeaders signs the headers that carry meaning. A proxy may change the others.
func canonicalHeaders(request *http.Request) (names, lines string) {
	values := map[string]string{"host": cmp.Or(request.Host, request.URL.Host)}
	for name, list := range request.Header {
		name = strings.ToLower(name)
		if name == "content-type" || strings.HasPrefix(name, "x-amz-") || strings.HasPrefix(name, "anthropic-") {
			values[name] = strings.Join(strings.Fields(strings.Join(list, ",")), " ")
		}
	}
	sorted := slices.Sorted(maps.Keys(values))
	for _, name := range sorted {
		lines += name + ":" + values[name] + "\n"
	}
	return strings.Join(sorted, ";"), lines
}

// canonicalPath escapes the path a second time, as every service but S3 expects.
func canonicalPath(address *url.URL) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(path.Clean("/" + address.EscapedPath())))
}

func canonicalQuery(address *url.URL) string {
	query := address.Query()
	for _, values := range query {
		slices.Sort(values)
	}
	return strings.ReplaceAll(query.Encode(), "+", "%20")
}

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}
