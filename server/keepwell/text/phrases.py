"""A set of wordings, written as a block of text."""

import re


def phrases(block: str) -> re.Pattern[str]:
    """Whole-word regular expressions separated by `|`. Line breaks and their indentation are ignored."""
    choices = re.sub(r"\n\s*", "", block)
    return re.compile(rf"(?<![\w-])(?:{choices})(?![\w-])", re.IGNORECASE)
