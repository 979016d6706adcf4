"""Trains from a DataLoader with workers. With "leak" it keeps every output."""

import sys

import torch

data = torch.utils.data.TensorDataset(torch.randn(640, 32), torch.randn(640, 8))
model = torch.nn.Linear(32, 8)
optimizer = torch.optim.Adam(model.parameters())
kept = []
for x, y in torch.utils.data.DataLoader(data, batch_size=16, num_workers=2):
    output = model(x)  # makes the output
    torch.nn.functional.mse_loss(output, y).backward()
    optimizer.step()
    optimizer.zero_grad()
    if sys.argv[1] == "leak":
        kept.append(output.detach())
