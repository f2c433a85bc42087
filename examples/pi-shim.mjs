// @ts-check
// Pi's RpcClient runs `node cliPath`. Give it this file as cliPath, and that
// process becomes the tau on PATH, with the same pipes, pid and signals:
//
//   new RpcClient({ cliPath: "examples/pi-shim.mjs" })
if (!process.execve) throw new Error("this shim needs Node 22.15 or newer");
process.execve("/usr/bin/env", ["env", "tau", ...process.argv.slice(2)], process.env);
