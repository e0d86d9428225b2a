"""The reference models: features, networks, training and generation. Needs the `neural` extra."""
