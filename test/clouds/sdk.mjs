// Sends one request with a cloud's official SDK, or signs one with the AWS signer.
// The job is JSON on stdin. Every client gets its address and credentials from
// the job, so that none looks for a metadata service or a real host.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const require = createRequire(pathToFileURL(`${process.argv[2]}/`));
const job = JSON.parse(readFileSync(0, "utf8"));
const { baseURL, body, headers, key, token, region, project } = job;

async function drain(request) {
	for await (const event of await request) void event;
}

const googleLogin = { getRequestHeaders: async () => new Headers({ authorization: `Bearer ${token}` }) };

function azure() {
	const { AzureOpenAI } = require("openai");
	const login = token ? { azureADTokenProvider: async () => token } : { apiKey: key };
	return new AzureOpenAI({ baseURL, apiVersion: job.version, maxRetries: 0, ...login });
}

const senders = {
	azureResponses: () => drain(azure().responses.create({ ...body, model: job.model }, { headers })),
	azureChat: () => drain(azure().chat.completions.create({ ...body, model: job.model }, { headers })),

	vertexGemini() {
		const { GoogleGenAI } = require("@google/genai");
		const login = token ? { googleAuthOptions: { authClient: googleLogin } } : { apiKey: key };
		const place = project ? { project, location: region } : {};
		const client = new GoogleGenAI({ vertexai: true, apiVersion: "v1", httpOptions: { baseUrl: baseURL }, ...place, ...login });
		const { contents, generationConfig, ...rest } = body;
		return drain(client.models.generateContentStream({ model: job.model, contents, config: { ...generationConfig, ...rest } }));
	},

	vertexClaude() {
		const { AnthropicVertex } = require("@anthropic-ai/vertex-sdk");
		const client = new AnthropicVertex({ baseURL, region, projectId: project, authClient: googleLogin, maxRetries: 0 });
		return drain(client.messages.create({ ...body, model: job.model }, { headers }));
	},

	bedrock() {
		const { AnthropicBedrockMantle } = require("@anthropic-ai/bedrock-sdk");
		const { accessKeyId, secretAccessKey, sessionToken } = job.aws;
		const login = key
			? { apiKey: key }
			: { awsAccessKey: accessKeyId, awsSecretAccessKey: secretAccessKey, awsSessionToken: sessionToken };
		const client = new AnthropicBedrockMantle({ baseURL, awsRegion: region, maxRetries: 0, ...login });
		return drain(client.messages.create({ ...body, model: job.model }, { headers }));
	},

	async sign() {
		const { SignatureV4 } = require("@smithy/signature-v4");
		const { Sha256 } = require("@aws-crypto/sha256-js");
		const url = new URL(baseURL);
		const query = Object.fromEntries([...url.searchParams.keys()].map((name) => [name, url.searchParams.getAll(name)]));
		const signer = new SignatureV4({ service: "bedrock-mantle", region, credentials: job.aws, sha256: Sha256 });
		const request = { method: "POST", protocol: url.protocol, hostname: url.hostname, path: url.pathname, query, headers, body: job.text };
		const signed = await signer.sign(request, { signingDate: new Date(job.time) });
		process.stdout.write(signed.headers.authorization);
	},
};

await senders[job.sender]();
