"""gatlab's own folder."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """Where downloads go: ``GATLAB_HOME``, or the user's data folder. It may not exist yet."""
    chosen = os.environ.get("GATLAB_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("gatlab")
