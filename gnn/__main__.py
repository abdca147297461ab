"""`python -m mednet.gnn`: the models' commands for `torchrun`, and for machines without the databases."""

import logging
import os
import sys

from ..text.errors import TextError
from .commands import Commands
from .devices import explain_memory
from .errors import GnnError


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger(__package__).setLevel("INFO" if os.environ.get("RANK", "0") == "0" else "ERROR")
    try:
        Commands().app()(prog_name="python -m mednet.gnn")
    except (GnnError, TextError, OSError) as error:
        sys.exit(f"Error: {error}")
    except (RuntimeError, MemoryError) as error:
        if line := explain_memory(error):
            sys.exit(f"Error: {line}")
        raise


if __name__ == "__main__":
    main()
