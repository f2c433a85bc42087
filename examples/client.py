#!/usr/bin/env python3
"""Holds a conversation with tau: each argument is a prompt, sent when the last has settled.

Usage: client.py PROMPT...
"""

import json
import subprocess
import sys
from typing import IO


def ask(commands: IO[bytes], records: IO[bytes], message: str) -> None:
    """Streams the answer to one prompt, and exits if there is none."""
    commands.write(json.dumps({"type": "prompt", "message": message}).encode() + b"\n")
    commands.flush()
    error = None
    for line in records:  # bytes, so only LF ends a record
        match json.loads(line):
            case {"type": "response", "success": False, "error": refusal}:
                sys.exit(refusal)
            case {"assistantMessageEvent": {"type": "text_delta", "delta": delta}}:
                print(delta, end="", flush=True)
            case {"assistantMessageEvent": {"type": "text_end"}}:
                print()
            case {"type": "tool_execution_start", "toolName": name}:
                print(f"[{name}]", file=sys.stderr)
            case {"type": "turn_end", "message": reply}:
                error = reply.get("errorMessage")  # a retry may yet succeed
            case {"type": "agent_settled"} if error:
                sys.exit(error)
            case {"type": "agent_settled"}:
                return
    sys.exit("tau ended without an answer")


def main() -> None:
    pipe = subprocess.PIPE
    with subprocess.Popen(["tau", "--mode", "rpc"], stdin=pipe, stdout=pipe) as tau:
        assert tau.stdin and tau.stdout
        for message in sys.argv[1:] or ["Hello"]:
            ask(tau.stdin, tau.stdout, message)


if __name__ == "__main__":
    main()
