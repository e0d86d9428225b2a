"""One module for each command, found by name. Each defines `command` and imports the API only when run."""
