"""The XQA explainer: a scene graph's phrases, ranked by a model's attention and by a language model."""
