"""Grid features and text vectors as one would first write them: `peer_features.py QUESTIONS RESNET BERT OUTPUT`."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer


@torch.inference_mode()
def main(questions: str, backbone: str, text_encoder: str, output: str) -> None:
    processor, resnet = AutoImageProcessor.from_pretrained(backbone), AutoModel.from_pretrained(backbone)
    tokeniser, bert = AutoTokenizer.from_pretrained(text_encoder), AutoModel.from_pretrained(text_encoder)
    regions, texts = [], []
    for record in map(json.loads, Path(questions).read_text(encoding="utf-8").splitlines()):
        image = Image.open(record["image"]).convert("RGB").resize((224, 224))
        regions.append(
            resnet(**processor(image, do_resize=False, return_tensors="pt")).last_hidden_state[0].flatten(1).T
        )
        texts.append(bert(**tokeniser(record["question"], return_tensors="pt")).last_hidden_state[0].mean(0))
    np.savez(output, regions=torch.stack(regions).half(), texts=torch.stack(texts).half())


if __name__ == "__main__":
    main(*sys.argv[1:])
