"""The reference models: features, networks, training and generation. Needs the `neural` extra."""

from viqar_eval.errors import require_extra

require_extra("neural", "torch", "transformers", "safetensors")
