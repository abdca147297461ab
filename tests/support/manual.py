"""The manual's examples, and a shell that runs them as they are written."""

import contextlib
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

from support.homes import run_in_process

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
# A new process would load torch for each command, so this `mednet` asks the test's own process to run it.
MEDNET = r"""
mednet() {
  printf '%s\0' "$PWD" "$@" >"$SCRATCH/words"
  echo >&"$LINK" && read -r <&"$LINK" && cat "$SCRATCH/printed"
}
"""


def blocks(page, language):
    return re.findall(
        rf"^ *```{language}\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def run_blocks(examples, folder, **variables):
    """Runs shell blocks in turn in one bash, and gives what each printed. Any failure fails the test."""
    script = MEDNET + "printf '\\f'\n".join(examples)
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        variables |= {"SCRATCH": name, "LINK": str(theirs.fileno()), "no_proxy": "127.0.0.1"}
        with (scratch / "out").open("w") as out, (scratch / "err").open("w") as err:
            shell = subprocess.Popen(
                ["bash", "-eo", "pipefail", "-c", script],
                env=os.environ | variables,
                cwd=folder,
                stdout=out,
                stderr=err,
                pass_fds=[theirs.fileno()],
            )
        theirs.close()
        try:
            _run_commands(ours, scratch)
        finally:
            ours.close()  # which ends a shell that still waits for a command
            shell.wait()
        printed, errors = ((scratch / stream).read_text(encoding="utf-8") for stream in ("out", "err"))
    assert shell.returncode == 0, printed + errors
    return printed.split("\f")


def _run_commands(link, scratch):
    while link.recv(1):
        folder, *words = (scratch / "words").read_text(encoding="utf-8").split("\0")[:-1]
        with contextlib.chdir(folder):
            (scratch / "printed").write_text(run_in_process(*words).stdout, encoding="utf-8")
        link.send(b"\n")
