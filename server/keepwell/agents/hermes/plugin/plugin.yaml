name: keepwell
version: 0.1.0
description: Long-term memory from a Keepwell server, recalled before each turn and saved after it.
# Without this line Hermes would load the folder only as a memory provider.
kind: standalone
provides_tools:
  - keepwell_profile
  - keepwell_search
  - keepwell_store
  - keepwell_revise
  - keepwell_delete
provides_hooks:
  - pre_llm_call
  - post_llm_call
  - on_session_finalize
