"""python -m pqdcore"""

import sys

from pqdcore.cli import run

if __name__ == "__main__":
    sys.exit(run())
