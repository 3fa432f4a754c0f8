"""`python -m tfrio`."""

import sys

from tfrio.cli import main

if __name__ == "__main__":
    sys.exit(main())
