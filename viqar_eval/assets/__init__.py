"""Where model files come from, and the cache that holds them."""
