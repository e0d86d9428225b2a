"""The two trainable models, their inputs and their decoding. `viqar.py` holds the equations of the paper."""
