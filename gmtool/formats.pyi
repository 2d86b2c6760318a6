from typing import Any

from formats import *  # noqa: F403

def __getattr__(name: str) -> Any: ...
