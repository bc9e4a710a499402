"""The steps of reflect: reading the question, gathering evidence, and writing it up."""
