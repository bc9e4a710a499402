"""Doctor: what is wrong with the plumbing and with the corpus, and how to mend each thing."""
