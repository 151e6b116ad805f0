"""Runs clang-tidy on each compiled unit, or on those with the named files, unless it has passed since it was built.

A unit's files are pasted together rather than included, since some checks only look at the main file.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
BUILD = PROJECT / "build"
SETTINGS = [*PROJECT.glob(".clang-tidy"), *PROJECT.glob("[st]*/**/.clang-tidy")]


class Unit:
    def __init__(self, entry: dict[str, str]) -> None:
        words = shlex.split(entry["command"])
        self.flags = [word for word in words[1 : words.index("-o")] if not word.startswith("--param")]
        self.built = Path(entry["directory"], words[words.index("-o") + 1])
        file = Path(entry["file"])
        self.sources = [file]
        if file.parent == BUILD / "units":
            names = re.findall(r'#include "(.*\.cpp)"', file.read_text())
            self.sources = [(file.parent / name).resolve() for name in names]

    def size(self) -> int:
        return sum(source.stat().st_size for source in self.sources)

    def place_of(self, line: int) -> str:
        """Where a line of the pasted file came from."""
        for source in self.sources:
            length = source.read_bytes().count(b"\n")
            if line <= length:
                break
            line -= length
        return f"{source}:{line}"

    def passes(self) -> bool:
        stamp = self.built.with_suffix(".tidy")
        inputs = [self.built, *self.sources, *SETTINGS]
        if stamp.exists() and all(path.exists() and path.stat().st_mtime < stamp.stat().st_mtime for path in inputs):
            return True
        pasted = self.built.with_suffix(".pasted.cpp")
        pasted.parent.mkdir(parents=True, exist_ok=True)
        pasted.write_bytes(b"".join(source.read_bytes() for source in self.sources))
        folder = self.sources[0].parent
        settings = max((path for path in SETTINGS if folder.is_relative_to(path.parent)), key=lambda p: len(p.parts))
        command = ["clang-tidy-19", "--quiet", f"--config-file={settings}", str(pasted), "--", f"-iquote{folder}"]
        done = subprocess.run([*command, *self.flags], capture_output=True, text=True, check=False)
        if done.returncode == 0:
            stamp.touch()
        else:
            place = re.compile(rf"{re.escape(str(pasted))}:(\d+)")
            print(place.sub(lambda found: self.place_of(int(found[1])), done.stdout or done.stderr), flush=True)
        return done.returncode == 0


def main() -> int:
    named = {Path(name).resolve() for name in sys.argv[1:]}
    # A file that is compiled in several ways is checked in one.
    units = {tuple(unit.sources): unit for unit in map(Unit, json.loads((BUILD / "compile_commands.json").read_text()))}
    chosen = [unit for sources, unit in units.items() if sources and (not named or named & set(sources))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(Unit.passes, sorted(chosen, key=Unit.size, reverse=True)))
    print(f"clang-tidy: {sum(results)} of {len(results)} units clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
