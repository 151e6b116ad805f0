"""Runs clang-tidy on each compiled file, or on those named, unless it has passed since it was last built."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
BUILD = PROJECT / "build"


def passes(entry: dict[str, str]) -> bool:
    words = entry["command"].split()
    built = Path(entry["directory"], words[words.index("-o") + 1])
    stamp = built.with_suffix(".tidy")
    inputs = [built, *PROJECT.glob(".clang-tidy"), *PROJECT.glob("[st]*/**/.clang-tidy")]
    if stamp.exists() and all(path.stat().st_mtime < stamp.stat().st_mtime for path in inputs):
        return True
    command = ["clang-tidy-19", "--quiet", "-p", str(BUILD), entry["file"]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    named = {Path(name).resolve() for name in sys.argv[1:]}
    entries = {entry["file"]: entry for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    chosen = [entry for name, entry in entries.items() if not named or Path(name) in named]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(passes, chosen))
    print(f"clang-tidy: {sum(results)} of {len(results)} files clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
