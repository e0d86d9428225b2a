"""One client for language models: on a server, in this process, or through batch files."""
