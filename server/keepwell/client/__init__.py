"""The HTTP client of the server, which the commands and `keepwell.Client` share."""
