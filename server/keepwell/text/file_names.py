"""What the name of a file tells of its content."""

import re

TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc", ".txt", ".text", ".rst")
TABLE_SUFFIXES = (".csv", ".tsv")
CONVERTED_SUFFIXES = (".pdf", ".docx", ".html", ".htm")
SUFFIXES = TEXT_SUFFIXES + TABLE_SUFFIXES + CONVERTED_SUFFIXES

# The files in which a user tells an agent how to work.
INSTRUCTION_FILE = re.compile(
    r"(?:^|/)(?:(?:agents?|claude|gemini|conventions|copilot-instructions)(?:\.\w+)?\.md"
    r"|\.(?:cursor|windsurf|cline)rules|[^/]+\.(?:mdc|instructions\.md)|\.\w+/rules/.+)\Z",
    re.IGNORECASE,
)
