"""Moving memories out of a bank and into one: export, import and merge."""
