"""The makers' DINOv2 in PyTorch. `make torch` builds the environment that runs this file.

Arguments: the weights, a .npy of images (n, rows, columns, 3) from 0 to 1, a .npy for their
tokens, and the threads. It prints the seconds that they took.
"""

import sys
import time

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import Dinov2Config, Dinov2Model
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

weights, source, target, threads = sys.argv[1:]
torch.set_num_threads(int(threads))
model = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)).eval()
model.load_state_dict(load_file(weights))
colours = (np.load(source) - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
images = torch.from_numpy(colours.astype(np.float32)).permute(0, 3, 1, 2)
with torch.inference_mode():
    model(images[:1, :, :28, :28])
    start = time.perf_counter()
    tokens = [model(image[None]).last_hidden_state[0, 1:] for image in images]
    print(time.perf_counter() - start)
np.save(target, torch.stack(tokens).numpy())
