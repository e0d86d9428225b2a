"""Records: reading the files that people have, and joining predictions to references."""
