package main

const help = `Usage: tau [flags] [@FILE]... [PROMPT]...

A coding agent. On a terminal it is interactive; with -p, or in a pipeline, it
prints the answer. Piped input and each @FILE join the first PROMPT.

Mode:
  -p, --print              Print the answer; --verbose adds a log on stderr
      --schema FILE        Print one line of JSON that is valid under it
      --mode json|rpc|tools    Print events; speak Pi's RPC; serve --tools-in
      --serial             In RPC mode, let each command settle before the next
      --export IN [OUT]    Write a session as HTML (see tau-export)
  -h, --help    -v, --version

Model:
      --model [PROVIDER/]ID[:LEVEL]    --provider NAME    --api-key KEY
      --base-url URL       Any OpenAI-compatible server
      --thinking LEVEL     off, minimal, low, medium, high, xhigh or max
      --list-models [SEARCH]    --models A,B* (to cycle through)
      --replay SESSION     Play back its replies and really run its tools

Session:
  -c, --continue           The latest here; with -p and no prompt, run on
      --session PATH|ID    That one; a missing PATH is created
      --session-id ID      The one with this id here, created if need be
      --once               Do only what the session lacks, and print its answer
      --track, --no-track  Record changes to files, for diff and undo
  -r, --resume (pick one)    --fork PATH|ID (copy one)    --no-session
  -n, --name NAME    --cwd DIR    --session-dir DIR    --agent-dir DIR

Bounds:
      --sandbox read-only|workspace|off    Confine the tools: no keys or network
      --allow-write PATH    --hide PATH    --allow-env NAME    --allow-net
      --tools-in COMMAND   Run them elsewhere, as in 'ssh host tau --mode tools'
      --strict             Start no run after any warning about the set-up
      --max-turns N    --max-cost DOLLARS    --timeout 90s|10m    (of each run)
      --max-total-cost DOLLARS    (of the whole session)

Tools (read, write, edit and bash are on; grep, find and ls are off):
  -t, --tools A,B*         Only these; or +NAME and -NAME to add and remove
 -xt, --exclude-tools A,B*    -nt, --no-tools    -nbt, --no-builtin-tools

Instructions and extensions:
      --system-prompt TEXT|FILE    --append-system-prompt TEXT|FILE
      --skill PATH    --prompt-template PATH    --mcp-config FILE
  -e, --extension PATH     A program, or a folder of them; --hook-timeout 30s
 -nc, --no-context-files   -ns, --no-skills    -np, --no-prompt-templates
 -ne, --no-extensions           --no-mcp
  -a, --approve, -na, --no-approve    Trust this project's .tau or .pi, or not

Exit status: 0 done, 1 failed, 2 wrong usage, 3 stopped by a limit, 128+N signal.

Examples:
  git diff | tau -p "Review this change"
  tau -p --sandbox workspace --track "Fix the failing test" && tau-session diff
  echo '{"id":"1","type":"prompt","message":"Hello"}' | tau --mode rpc
`
