"""Memory for the clients of OpenAI, Anthropic and LiteLLM, on the same parts as the Hermes plugin."""
