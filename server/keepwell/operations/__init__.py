"""The operations on a bank, one module each."""
