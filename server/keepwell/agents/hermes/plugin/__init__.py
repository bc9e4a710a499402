"""Keepwell as a Hermes plugin.

Hermes copies this folder into its own environment, so it imports only itself, the standard library and
Hermes. The parts that the plugin shares with the hooks and the wrappers live here for that reason:
`rest`, `outbox`, `link`, `capture`, `injection` and `private_files`.
"""

from typing import Any


def register(context: Any) -> None:
    """Hermes calls this with one kind of context for its memory provider, and another for plugins."""
    # These are imported late because every hook imports this package, and has no time for them.
    from .provider import KeepwellProvider, register_plain
    from .settings import NAME, selected_provider

    if hasattr(context, "register_memory_provider"):
        context.register_memory_provider(KeepwellProvider())
    # From Hermes 0.20.1 both kinds take a provider, but only the loader of providers keeps it, as `provider`.
    # That loader also runs merely to list providers, when the user has not turned this plugin on.
    is_plugin_context = not hasattr(context, "provider")
    if is_plugin_context and selected_provider() != NAME:  # Otherwise each turn would be saved twice.
        register_plain(context)
