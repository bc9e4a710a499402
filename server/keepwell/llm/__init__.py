"""The optional LLM: one question in, one validated JSON object out."""

from keepwell.llm.client import connect
from keepwell.llm.presets import PRESETS
from keepwell.llm.schemas import check_schema
from keepwell.models.language_model import Llm, LlmConfig, LlmFailed, Reply

__all__ = ["PRESETS", "Llm", "LlmConfig", "LlmFailed", "Reply", "check_schema", "connect"]
