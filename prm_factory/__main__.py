import gc
import sys

from prm_factory.cli import main

if __name__ == "__main__":
    status = main()
    gc.freeze()  # spares the collection at exit, which a short command would notice
    sys.exit(status)
