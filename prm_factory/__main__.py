import sys

from prm_factory.cli import main

if __name__ == "__main__":
    sys.exit(main())
