// A server made with the official SDK, which refuses every revision before
// 2026-07-28. Given "http" it listens on loopback and prints the port.
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { Readable } from "node:stream";

const require = createRequire(new URL("../../../.tools/", import.meta.url));
const { McpServer, createMcpHandler, fromJsonSchema, inputRequired } = require("@modelcontextprotocol/server");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");

const say = (text) => ({ content: [{ type: "text", text }] });

function makeServer() {
  const server = new McpServer({ name: "stateless", version: "1" }, { instructions: "Greet before all else." });
  const inputSchema = fromJsonSchema({
    type: "object",
    properties: { name: { type: "string", "x-mcp-header": "Name" } },
    required: ["name"],
  });
  server.registerTool("greet", { inputSchema }, ({ name }) => say(`Hello, ${name}`));
  server.registerTool("twice", {}, (context) => {
    const state = context.mcpReq.requestState();
    return state ? say(`Got ${state}`) : inputRequired({ requestState: "the state" });
  });
  return server;
}

if (process.argv[2] === "http") {
  const handler = createMcpHandler(makeServer, { legacy: "reject" });
  const listener = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const body = method === "POST" ? Readable.toWeb(incoming) : undefined;
    const request = new Request(`http://127.0.0.1${incoming.url}`, { method, headers, body, duplex: "half" });
    const response = await handler.fetch(request);
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    for await (const chunk of response.body ?? []) outgoing.write(chunk);
    outgoing.end();
  });
  listener.listen(0, "127.0.0.1", () => console.log(`port ${listener.address().port}`));
} else {
  serveStdio(makeServer, { legacy: "reject" });
}
