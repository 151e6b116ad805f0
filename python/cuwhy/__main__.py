import os
import signal
import sys

from cuwhy import Error, program

try:
    path = program()
    # Python ignores these, and the programs that `cuwhy run` starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(path, [path, *sys.argv[1:]])
except (Error, OSError) as error:
    print(f"cuwhy: {error}", file=sys.stderr)
    sys.exit(127)
