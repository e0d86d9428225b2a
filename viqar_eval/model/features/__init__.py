"""What the networks read of images, captions and questions: making it once, and the folder that keeps it."""
