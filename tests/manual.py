import re
from pathlib import Path


def blocks(page, language):
    """The fenced blocks of one language on a page of the manual."""
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)
