"""Texture: what a pretrained vision network sees around each pixel."""
