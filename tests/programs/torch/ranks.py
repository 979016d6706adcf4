"""Data-parallel training in which rank 0 keeps every step's output, and rank 1 is killed."""

import os
import signal

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256))
kept = []
for _ in range(60):
    output = model(torch.ones(1024, 256))
    output.sum().backward()
    if dist.get_rank() == 0:
        kept.append(output.detach().clone())  # the leak
dist.barrier()
if dist.get_rank() == 1:
    os.kill(os.getpid(), signal.SIGKILL)
signal.pause()  # until torchrun stops it
