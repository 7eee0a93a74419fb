"""Text as it is written in Julia source."""

import json
from pathlib import Path


def julia_string(text: str | Path) -> str:
    return json.dumps(str(text), ensure_ascii=False).replace("$", r"\$")
