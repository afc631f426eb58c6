"""Running the real command, as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "goldspan"]


def goldspan(*arguments, code=0, env=None, cwd=None, timeout=200):
    """Run the command to its end, and check its exit code unless `code` is None."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=timeout,
    )
    assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def goldspan_json(*arguments, **options):
    return json.loads(goldspan(*arguments, "--json", **options).stdout)


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return Path(path)
