"""python -m pqdcore"""

import sys

from pqdcore.cli import main

if __name__ == "__main__":
    sys.exit(main())
