package models

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"tau/internal/settings"
	"tau/internal/text/rawjson"
	"tau/loop"
	"tau/loop/provider"
)

// A cloudAPI reaches models through a company's account at Azure, Google or AWS. A cloud speaks
// the usual wire APIs at its own addresses and with its own credentials, so all it takes is a change
// to a finished request. No method asks a metadata service, and every error names what to set.
type cloudAPI interface {
	// baseURL completes the address that the user gave, or makes one from the
	// environment if given is "".
	baseURL(p *providerInfo, given string) (string, error)
	// adapt sets how client sends its key and edits its requests for m. It makes no request itself.
	adapt(p *providerInfo, client *provider.Client, m *loop.Model) error
}

// checkCloud says what a cloud still needs for m. What a key command prints is not known yet.
func (p *providerInfo) checkCloud(m *loop.Model) error {
	if p.cloud == nil || settings.IsCommand(p.keySource().value) {
		return nil
	}
	return p.adaptClient(&provider.Client{APIKey: p.knownValue(p.keySource().value)}, m, "")
}

// isJWT recognises the tokens that Microsoft Entra and Google's service accounts issue.
func isJWT(key string) bool { return strings.HasPrefix(key, "eyJ") && strings.Count(key, ".") == 2 }

// replaceModel returns a request's body with a new string member in place of "model".
func replaceModel(body []byte, name, value string) []byte {
	out := make(rawjson.Builder, 0, len(body)+len(name)+len(value)).Open()
	return out.Without(body, "model", name).String(name, value).Close()
}

// azure is Azure OpenAI.
type azure struct{}

// baseURL accepts a resource's name or any of the addresses that Azure's portal shows.
func (azure) baseURL(p *providerInfo, given string) (string, error) {
	variable := "the base URL"
	if given == "" {
		given, variable = p.firstVariable("AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_RESOURCE_NAME", "AZURE_OPENAI_ENDPOINT")
	}
	if given == "" {
		return "", errors.New("no address: set AZURE_OPENAI_RESOURCE_NAME or AZURE_OPENAI_BASE_URL")
	}
	if variable == "AZURE_OPENAI_RESOURCE_NAME" {
		resource, err := p.addressPart("resource", variable)
		if err != nil {
			return "", err
		}
		given = "https://" + resource + ".openai.azure.com"
	}
	if checkURL(variable, given) != nil {
		return "", fmt.Errorf("%s: expected a URL such as https://RESOURCE.openai.azure.com", variable)
	}
	address, _ := url.Parse(given)
	// The portal shows a resource's root, or the whole address of one request.
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/responses")
	isResource := variable == "AZURE_OPENAI_ENDPOINT" || strings.HasSuffix(address.Hostname(), ".azure.com")
	if isResource && (address.Path == "" || address.Path == "/openai") {
		address.Path = "/openai"
		if !isDate(azureVersion(p, address)) {
			address.Path += "/v1"
		}
	}
	return address.String(), nil
}

func azureVersion(p *providerInfo, address *url.URL) string {
	return cmp.Or(address.Query().Get("api-version"), p.variable("AZURE_OPENAI_API_VERSION"), "v1")
}

// isDate tells the older API versions, such as 2025-04-01-preview, from "v1" and "preview".
func isDate(version string) bool { return strings.HasPrefix(version, "20") }

func (azure) adapt(p *providerInfo, client *provider.Client, m *loop.Model) error {
	source := p.keySource().value
	printsToken := settings.IsCommand(source) && strings.Contains(source, "token") // as "az account get-access-token" does
	client.KeyHeader = "Api-Key"
	if p.usesToken() || printsToken || isJWT(client.APIKey) {
		client.KeyHeader = "Authorization"
	}
	deployment, err := azureDeployment(p, m.ID)
	client.Edit = func(request *http.Request, body []byte) []byte {
		query := request.URL.Query()
		query.Set("api-version", azureVersion(p, request.URL))
		request.URL.RawQuery = query.Encode()
		// Before v1, chat completions name the deployment in the path.
		if root, ok := strings.CutSuffix(request.URL.Path, "/openai/chat/completions"); ok {
			request.URL.Path = root + "/openai/deployments/" + deployment + "/chat/completions"
		}
		return replaceModel(body, "model", deployment)
	}
	return err
}

// azureDeployment returns the name under which the company deployed a model.
func azureDeployment(p *providerInfo, id string) (string, error) {
	const variable = "AZURE_OPENAI_DEPLOYMENT_NAME_MAP"
	name := id
	for pair := range strings.SplitSeq(p.getenv(variable), ",") {
		model, deployment, _ := strings.Cut(pair, "=")
		model = strings.TrimSpace(model)
		deployment = strings.TrimSpace(deployment)
		if model != "" && deployment == "" {
			return "", fmt.Errorf("%s: expected MODEL=DEPLOYMENT, found %q", variable, model)
		}
		if model == id {
			name = deployment
		}
	}
	return name, nil
}

// vertex is Google's Vertex AI, which serves Gemini and Claude.
type vertex struct{}

// vertexPlace returns the project and location, or says which is missing.
func vertexPlace(p *providerInfo) (project, location string, err error) {
	// Older projects have ids such as example.com:name.
	project = p.variable("GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
	if project == "" {
		return "", "", errors.New("no project: set GOOGLE_CLOUD_PROJECT")
	}
	location, err = p.addressPart("location", "GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")
	return project, location, err
}

func (vertex) baseURL(p *providerInfo, given string) (string, error) {
	if given != "" {
		address, err := url.Parse(given)
		if err == nil && strings.Trim(address.Path, "/") == "" {
			address.Path = "/v1"
			return address.String(), nil
		}
		return given, nil
	}
	// An API key needs no place, so it is the method adapt that reports a missing one.
	_, location, _ := vertexPlace(p)
	switch location {
	case "", "global":
		return "https://aiplatform.googleapis.com/v1", nil
	case "us", "eu":
		return "https://aiplatform." + location + ".rep.googleapis.com/v1", nil
	}
	return "https://" + location + "-aiplatform.googleapis.com/v1", nil
}

// adapt chooses between an API key and an access token, and puts the project, the location and the model in the path.
func (vertex) adapt(p *providerInfo, client *provider.Client, m *loop.Model) error {
	key := client.APIKey
	isAPIKey := strings.HasPrefix(key, "AIza") || strings.HasPrefix(key, "AQ.")
	isToken := !isAPIKey && (p.usesToken() || settings.IsCommand(p.keySource().value) || isJWT(key) || strings.HasPrefix(key, "ya29."))
	isClaude := m.API == provider.APIAnthropic
	if isClaude && (isAPIKey || key == p.variable("GOOGLE_CLOUD_API_KEY")) {
		return errors.New(`an API key cannot reach Claude: save "!gcloud auth print-access-token" as the key`)
	}
	if isToken || isClaude {
		client.KeyHeader = "Authorization"
	}

	// With an API key alone, Google picks the project and the location.
	place := ""
	project, location, err := vertexPlace(p)
	wantsLocation := cmp.Or(p.variable("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"), "global") != "global"
	switch {
	case strings.Contains(m.BaseURL, "/projects/"):
	case err == nil:
		place = "/projects/" + project + "/locations/" + location
	case isToken || isClaude || wantsLocation:
		return err
	}

	client.Edit = func(request *http.Request, body []byte) []byte {
		base, _ := url.Parse(m.BaseURL) // the request's address was made from it
		publishers := strings.TrimRight(base.Path, "/") + place + "/publishers/"
		if !isClaude {
			request.URL.Path = publishers + "google/models/" + m.ID + ":streamGenerateContent"
			return body
		}
		request.URL.Path = publishers + "anthropic/models/" + m.ID + ":streamRawPredict"
		return replaceModel(body, "anthropic_version", "vertex-2023-10-16") // its name for version 2023-06-01
	}
	return nil
}
