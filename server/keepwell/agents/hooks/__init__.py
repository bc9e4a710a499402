"""Hooks for Claude Code, Codex and Cursor.

The agent waits for a hook, so all that `__main__` imports is light. Slow work is left to `background`,
which runs in a process of its own.
"""
