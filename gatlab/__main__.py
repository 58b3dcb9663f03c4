"""``python -m gatlab``: the ``gatlab`` command."""

import sys

from gatlab.cli import main

if __name__ == "__main__":
    sys.exit(main())
