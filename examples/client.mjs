#!/usr/bin/env node
// @ts-check
// Sends one prompt to tau and streams the answer.
// Usage: node client.mjs [PROMPT [TAU_FLAG...]]
import { spawn } from "node:child_process";

const [message = "Hello", ...flags] = process.argv.slice(2);
const tau = spawn("tau", ["--mode", "rpc", ...flags], { stdio: ["pipe", "pipe", "inherit"] });
// When its input ends, tau finishes the work that it has accepted and exits.
tau.stdin.end(JSON.stringify({ id: "1", type: "prompt", message }) + "\n");

/** @type {string | undefined} */
let error = "tau ended without an answer";
let pending = "";
for await (const chunk of tau.stdout.setEncoding("utf8")) {
  // Only LF ends a record.
  const lines = (pending + chunk).split("\n");
  pending = lines.pop() ?? "";
  for (const record of lines.map((line) => JSON.parse(line))) {
    if (record.type === "response" && !record.success) {
      error = record.error;
    } else if (record.assistantMessageEvent?.type === "text_delta") {
      process.stdout.write(record.assistantMessageEvent.delta);
    } else if (record.assistantMessageEvent?.type === "text_end") {
      process.stdout.write("\n");
    } else if (record.type === "tool_execution_start") {
      console.error(`[${record.toolName}]`);
    } else if (record.type === "turn_end") {
      error = record.message.errorMessage; // a retry may yet succeed
    }
  }
}
if (error) {
  console.error(error);
  process.exitCode = 1;
}
