"""The statements in sql/. Only our own names are filled in, never anything from the input."""

from pathlib import Path


def script(name: str, **parts: str) -> bytes:
    text = Path(__file__).parent.joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")
    return text.format(**parts).encode()
