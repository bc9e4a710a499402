"""The data and the scripts that make the weights which Keepwell ships."""
