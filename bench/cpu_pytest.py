"""What the pytest plugin costs with and without its flag, on tests that do nothing."""

import sys
import tempfile
from pathlib import Path

from timing import CUWHY, Command, medians

VARIABLES = {
    "PYTHONPATH": str(Path(__file__).resolve().parents[1] / "python"),
    "CUWHY_PROGRAM": CUWHY,
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}
PLUGIN = ["-p", "cuwhy.pytest_plugin"]
WAYS = {"not installed": [], "installed": PLUGIN, "--cuwhy": [*PLUGIN, "--cuwhy"]}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "test_nothing.py")
        for count in [1, 2000]:
            file.write_text(f"import pytest\n@pytest.mark.parametrize('n', range({count}))\ndef test_it(n): pass\n")
            pytest = [sys.executable, "-m", "pytest", "-q", str(file)]
            times = medians({name: Command([*pytest, *words], VARIABLES) for name, words in WAYS.items()}, rounds=7)
            print(f"{count} tests:", "; ".join(f"{name} {seconds:.3f} s" for name, seconds in times.items()))


if __name__ == "__main__":
    main()
