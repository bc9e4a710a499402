"""The console, served at /ui: pages of HTML over the same operations as MCP and REST."""

from keepwell.web.console import banks, entrance, mental_models, recall, records, review

# `entrance` is last, as it answers every address that the others do not.
routes = [
    route for module in (banks, recall, records, mental_models, review, entrance) for route in module.pages
]
