"""The `broadleaf` command."""

import signal
import sys

from . import _core


def main() -> int:
    """Runs the command with this process's arguments."""
    # Python's own handler would wait for the whole run to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
