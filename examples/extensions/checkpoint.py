#!/usr/bin/env python3
"""Commits the working tree to refs/tau/checkpoints before each turn.

The user's index, branch and stash are never touched. /checkpoints lists the
latest; `git restore --source COMMIT -- PATH` brings files back.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile

REF = "refs/tau/checkpoints"


def send(**record: object) -> None:
    print(json.dumps(record), flush=True)


def git(*args: str, check: bool = True, **env: str) -> str:
    identity = ["-c", "user.name=tau", "-c", "user.email=tau@localhost"]
    return subprocess.run(
        ["git", *identity, *args],
        env=os.environ | env,
        stdin=subprocess.DEVNULL,  # ours carries tau's records
        capture_output=True,
        errors="replace",
        check=check,
    ).stdout.strip()


def write_tree() -> str:
    with tempfile.TemporaryDirectory() as scratch:
        # A copy of the user's index knows which files have not changed.
        theirs, ours = git("rev-parse", "--git-path", "index"), f"{scratch}/index"
        if os.path.exists(theirs):
            shutil.copy2(theirs, ours)
        git("add", "--all", GIT_INDEX_FILE=ours)
        return git("write-tree", GIT_INDEX_FILE=ours)


def checkpoint(title: str) -> None:
    tree = write_tree()
    last = git("rev-parse", "--verify", "--quiet", REF, check=False)
    if last and git("rev-parse", last + "^{tree}") == tree:
        return
    commit = git("commit-tree", "-m", title, *(["-p", last] if last else []), tree)
    git("update-ref", REF, commit, last)
    send(type="append_entry", customType="checkpoint", data={"commit": commit})


def show_checkpoints() -> None:
    log = git("log", "-20", "--format=%h %ar: %s", REF, "--", check=False)
    send(type="extension_ui_request", method="notify", message=log or "No checkpoints")


def main() -> None:
    if git("rev-parse", "--is-inside-work-tree", check=False) == "true":
        # An event would not do: only a hook makes the turn wait for the commit.
        send(
            type="register",
            hooks=["before_agent_start", "context"],
            commands=[{"name": "checkpoints", "description": "List git checkpoints"}],
        )
    else:
        send(type="register")

    prompt, turn = "", 0
    for line in sys.stdin.buffer:
        record = json.loads(line)
        if record["type"] != "request":
            continue
        try:
            if record["method"] == "before_agent_start":
                prompt, turn = " ".join(record["params"]["prompt"].split())[:60], 0
            elif record["method"] == "context":
                turn += 1
                checkpoint(f"Before turn {turn} of {prompt!r}")
            else:
                show_checkpoints()
            send(type="reply", id=record["id"], result={})
        except subprocess.CalledProcessError as failure:
            send(type="reply", id=record["id"], error=f"git: {failure.stderr.strip()}")


if __name__ == "__main__":
    main()
