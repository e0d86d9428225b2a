"""`model train`: setting a run up, the loop, and several GPUs."""
