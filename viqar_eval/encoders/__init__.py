"""Models that turn words and texts into vectors. Each is loaded once per process."""
