#!/usr/bin/env python3
"""An agent for sandclock, with no dependencies.

    sandclock agent --agent-cmd 'python3 examples/agent/agent.py'

sandclock starts it once for each task and sends one line of JSON before each
step. It answers with one line. To make it yours, call a model in decide().
"""

import json
import posixpath
import re
import shlex
import sys

CREATE_FILE = re.compile(r"\s*create\s(?:a\s|the\s)?file\s(.+?)\swith\scontent\s(.*)", re.I | re.S)


def decide(task, steps):
    """Return {"command": ...} to run a command in the sandbox, or {"done": True}.

    Either may also have "model", "input_tokens" and "output_tokens".
    """
    if any(step["role"] == "tool" for step in steps):
        # A tool step has the command's "exit_status", "stdout" and "stderr".
        return {"done": True}

    path, content = task["path"], task["content"]
    if not path:
        match = CREATE_FILE.match(task["description"])
        if not match:
            return {"done": True}
        path, content = match.groups()

    path = posixpath.join(".", path)  # so that a leading dash is no option
    folder = posixpath.dirname(path)
    quote = shlex.quote
    return {"command": f"mkdir -p {quote(folder)} && printf %s {quote(content)} > {quote(path)}"}


def main():
    # Standard output is for answers alone: print logs to standard error.
    for line in sys.stdin.buffer:
        request = json.loads(line)
        print(json.dumps(decide(request["task"], request["steps"])), flush=True)


if __name__ == "__main__":
    main()
