"""Logs on standard error, as text or as one JSON object per line, with no password or terminal code."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

PASSWORD = re.compile(r"(://[^:/@\s]*:)\S+(?=@)|(\bpassword\s*=\s*)(?:'(?:\\.|[^'])*'|\S+)")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # all that a terminal obeys, but tab and newline


def escape_controls(text: str) -> str:
    """Spells them out as JSON does, so JSON text keeps its meaning."""
    return CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def redact(text: str) -> str:
    """Hide the passwords in URLs and libpq connection strings."""
    return PASSWORD.sub(r"\1\2***", text)


def configure_logging(level: str, as_json: bool, timed: str = "") -> None:
    """With `timed`, each line of text has its time and its job, which by default is so named."""
    handler = _StandardError()
    layout = "%(asctime)s %(levelname)-7s %(job)s: %(message)s" if timed else None
    handler.setFormatter(_Json() if as_json else _Text(layout, defaults={"job": timed}))
    root = logging.getLogger()
    root.handlers = [*(other for other in root.handlers if not isinstance(other, _StandardError)), handler]
    logging.getLogger("mednet").setLevel(level.upper())
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)  # it logs each retry of an error that it raises
    logging.captureWarnings(as_json)


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since Rich swaps it in order to print above its progress bars.
        sys.stderr.write(escape_controls(self.format(record)) + "\n")


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))

    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%SZ}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": redact(record.getMessage()),
        }
        if job := getattr(record, "job", None):
            line["job"] = job
        if record.exc_info:
            line["traceback"] = redact(self.formatException(record.exc_info))
        return json.dumps(line, ensure_ascii=False)
