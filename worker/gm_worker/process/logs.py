"""Logging to standard error, as text or JSON. Logs hold no post text, and secrets are masked."""

import json
import logging
import sys
from datetime import UTC, datetime

from gm_worker.settings.secrets import masked


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        return prefix + masked(super().format(record))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": record.process,
            "message": masked(super().format(record)),
        }
        return json.dumps(line, ensure_ascii=False)


class _StandardError(logging.StreamHandler):
    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr  # A progress bar stands in for it while it is showing.
        super().emit(record)


def configure_logging(log_format: str = "text", level: str = "info") -> None:
    handler = _StandardError()
    is_json = log_format == "json" or (log_format == "auto" and not sys.stderr.isatty())
    handler.setFormatter(_Json() if is_json else _Text())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("gm_worker", "gmcnn"):
        logging.getLogger(package).setLevel(level.upper())
