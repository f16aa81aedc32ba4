"""``python -m culture`` is the ``culture`` command."""

import sys

from culture.cli import main

if __name__ == "__main__":
    sys.exit(main())
