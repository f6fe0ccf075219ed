import sys

from prm_sandbox.cli import main

if __name__ == "__main__":
    sys.exit(main())
