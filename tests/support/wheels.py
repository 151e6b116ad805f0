"""Real environments, built from published wheels and conda packages."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.outcome import BUILD, cuwhy

FOLDER = Path(os.environ.get("CUWHY_WHEELS", BUILD / "wheels"))
SOURCES = FOLDER / "sources"
# With the cache beside them, every environment's files are hard links to one copy.
VARIABLES = {
    "UV_CACHE_DIR": str(FOLDER / "cache"),
    "UV_LINK_MODE": "hardlink",
    "UV_PYTHON_DOWNLOADS": "never",
    "MAMBA_ROOT_PREFIX": str(FOLDER / "mamba"),
    "UV_FIND_LINKS": str(SOURCES),
    "CONDA_CHANNELS": "conda-forge",
    "CONDA_PKGS_DIRS": str(FOLDER / "mamba" / "pkgs"),
    "PIXI_CACHE_DIR": str(FOLDER / "pixi"),
    **{name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"},
}
CUDA_12, CUDA_13 = "570.86.15", "580.65.06"


def trim_caches():
    """All the downloads together take some 60 GB."""
    if shutil.disk_usage(FOLDER).free < 25 * 2**30:
        for name in ["cache", "mamba", "pixi"]:
            shutil.rmtree(FOLDER / name, ignore_errors=True)


def shell(line, folder=None):
    done = subprocess.run(line, shell=True, env=VARIABLES, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{line}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"


class RealEnvironment:
    def __init__(self, name):
        self.folder = FOLDER / "environments" / name
        self.prefix = self.folder / ".venv"
        self.remove()
        self.folder.mkdir(parents=True)
        SOURCES.mkdir(exist_ok=True)

    def remove(self):
        shutil.rmtree(self.folder, ignore_errors=True)

    def build(self, steps):
        """`+` installs and `-` uninstalls, with uv. Any other step is a command that makes the environment itself."""
        if steps[0].startswith("pixi"):
            self.prefix = self.folder / ".pixi" / "envs" / "default"
        if steps[0][0] == "+":
            shell(f"uv venv -q -p {sys.executable} {self.prefix}")
        for step in steps:
            verb = {"+": "install", "-": "uninstall"}.get(step[0])
            line = f"uv pip {verb} -q -p {self.prefix} {step[1:]}" if verb else step
            shell(line.format(prefix=self.prefix, python=sys.executable), self.folder)
        return self

    def cuwhy(self, command, *options, arch="sm_90", driver=CUDA_13):
        # This machine's own toolkit is no part of the case.
        variables = {**VARIABLES, "CUDA_HOME": "/no/toolkit"}
        arguments = [command, self.prefix, "--json", "--arch", arch, "--driver", driver, *options]
        return cuwhy(*arguments, env=variables, timeout=3600)

    def python(self, code):
        """Its exit status and what it printed. The root folder has no module that could hide a package."""
        command = [self.prefix / "bin" / "python", "-c", code]
        done = subprocess.run(command, env=VARIABLES, cwd="/", capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr


def conda(specifications, tool="micromamba"):
    return f"CONDA_OVERRIDE_CUDA=13.0 {tool} create -y -q -p {{prefix}} -c conda-forge python=3.13 {specifications}"
