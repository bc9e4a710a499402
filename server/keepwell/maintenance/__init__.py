"""Work that happens in the background."""
