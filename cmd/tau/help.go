package main

const help = `Usage: tau [flags] [@FILE]... [PROMPT]...

A coding agent. On a terminal it is interactive; with -p, or in a pipeline, it
prints the answer. Piped input and each @FILE join the first PROMPT.

Mode:
  -p, --print              Print the answer and exit
      --schema FILE        Print one line of JSON that is valid under it, or fail
      --once               Do only what the session lacks; else print its answer
      --verbose            Progress and a closing line on any stderr
      --mode json          Print the events as JSON Lines and exit
      --mode rpc           Commands on stdin, events on stdout, as Pi's
      --mode tools         Serve the built-in tools to another tau's --tools-in
      --serial             In RPC mode, let each command settle before the next
      --strict             Start no run after any warning about the set-up
      --export IN [OUT]    Write a session as HTML (see tau-export)

Model:
      --model [PROVIDER/]ID[:LEVEL]    --provider NAME    --api-key KEY
      --base-url URL       Any OpenAI-compatible server; tau asks for its models
      --thinking LEVEL     off, minimal, low, medium, high, xhigh or max
      --models A,B*        The models to cycle through
      --list-models [SEARCH]
      --replay SESSION     Play back its replies and really run its tools

Session:
  -c, --continue           The latest of this directory; with -p and no prompt,
                           go on where its run stopped
  -r, --resume             Pick one, on a terminal
      --session PATH|ID    That one; a missing PATH is created
      --session-id ID      The one with this id here, created if need be
      --fork PATH|ID       A new one that starts as a copy
      --no-session         Save nothing
      --track, --no-track  Record changes to files, for diff and undo
  -n, --name NAME    --cwd DIR    --session-dir DIR    --agent-dir DIR

Limits on each run:
      --max-turns N    --max-cost DOLLARS    --timeout 90s|10m
      --max-total-cost DOLLARS    Of the whole session

Tools (read, write, edit and bash are on; grep, find and ls are off):
  -t, --tools A,B*         Only these; or +NAME and -NAME to add and remove
 -xt, --exclude-tools A,B*    -nt, --no-tools    -nbt, --no-builtin-tools

Where the tools run:
      --sandbox MODE       read-only, workspace or off: no keys, no network
      --allow-write PATH    --hide PATH    --allow-env NAME    --allow-net
      --tools-in COMMAND   Elsewhere, as in 'ssh host tau --mode tools'

Instructions and extensions:
      --system-prompt TEXT|FILE    --append-system-prompt TEXT|FILE
      --skill PATH    --prompt-template PATH    --mcp-config FILE
  -e, --extension PATH     A program, or a folder of them
      --hook-timeout 30s   How long an extension may be silent about a hook
 -nc, --no-context-files   -ns, --no-skills    -np, --no-prompt-templates
 -ne, --no-extensions           --no-mcp
  -a, --approve            Trust this project's .tau or .pi folder
 -na, --no-approve         Do not

  -h, --help    -v, --version

Exit status: 0 done, 1 failed, 2 wrong usage, 3 stopped by a limit, 128+N signal.

Examples:
  ANTHROPIC_API_KEY=... tau
  git diff | tau -p "Review this change"
  tau --base-url http://localhost:8080/v1 -p "Fix the failing test"
  echo '{"id":"1","type":"prompt","message":"Hello"}' | tau --mode rpc
`
