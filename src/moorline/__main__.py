"""The `moorline` program."""

import atexit
import gc
import sys

from moorline.base import deferred_imports


def main() -> int:
    # Looking for cycles costs a tenth of a short command and a third of a large check, and finds few.
    # A server lives long enough for those few to add up.
    is_server = bool({"mcp", "app"}.intersection(sys.argv))
    gc.set_threshold(50_000 if is_server else 2_000_000)
    atexit.register(gc.freeze)
    if not is_server:
        deferred_imports.enable()
    from moorline.cli.main import main as run

    return run()


if __name__ == "__main__":
    raise SystemExit(main())
