"""Times PyTorch3D's Chamfer distance. A script of its own, so any Python from 3.9 that has it will do."""

import sys
import time

import numpy as np
import pytorch3d
import torch
from pytorch3d.loss import chamfer_distance

source, destination, device, threads, repeats = sys.argv[1:]
torch.set_num_threads(int(threads))
a, b = (torch.tensor(np.load(source)[name], device=device) for name in "ab")
a.requires_grad_()
wait = torch.cuda.synchronize if device == "cuda" else lambda: None
chamfer_distance(a[:, :256], b[:, :256])[0].backward()

times: list[float] = []
while len(times) < int(repeats) or sum(times) < 0.3:
    wait()
    start = time.perf_counter()
    value = chamfer_distance(a, b)[0]
    (gradient,) = torch.autograd.grad(value, a)
    wait()
    times.append(time.perf_counter() - start)
np.savez(
    destination,
    seconds=np.median(times),
    value=value.item(),
    gradient=gradient.cpu().numpy(),
    version=pytorch3d.__version__,
)
