"""The `sor` command."""

import signal
import sys

from . import _sor


def main() -> int:
    """Run the command line, on which Ctrl-C acts as it does on the binary."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _sor.main(["sor", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
