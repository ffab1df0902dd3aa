"""What `recbole-curio run` shows: progress and a summary. The log file has all the rest."""

import logging
import re
from typing import Any

from recbole.config import Config
from recbole.utils import logger

from recbole_cdr_curio.plugin.patching import wrap

PROGRESS = re.compile(r"epoch \d+ ")


class Result(dict[str, float]):
    """A test's figures, which can also say what they mean."""

    summary = ""


def install() -> None:
    wrap(logger, "init_logger", _init_logger)


def _init_logger(original: Any, config: Config) -> None:
    original(config)
    for handler in logging.getLogger().handlers if config["console"] == "brief" else ():
        if type(handler) is logging.StreamHandler:
            handler.addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    is_ours = record.name.startswith("recbole_cdr_curio") or record.levelno > logging.INFO
    return is_ours or (isinstance(record.msg, str) and bool(PROGRESS.search(record.msg)))
