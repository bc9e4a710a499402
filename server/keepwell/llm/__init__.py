"""The optional LLM: one question in, one validated JSON object out."""
