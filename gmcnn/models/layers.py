"""Layers that several architectures share. Sequences are [post, position, channel]."""

import torch
from torch import Tensor, nn

from gmcnn.models.network import within


class PeakConvolution(nn.Module):
    """Wide convolution, batch norm, max over time and ReLU, over the windows that touch the post."""

    def __init__(self, channels: int, filters: int, *, width: int, batch_norm: bool) -> None:
        super().__init__()
        self.width = width
        self.filters = nn.Linear(width * channels, filters)
        self.norm = nn.BatchNorm1d(filters) if batch_norm else nn.Identity()

    def forward(self, sequence: Tensor, lengths: Tensor, margin: int) -> Tensor:
        """Each post starts at position `margin`, and has at least that much padding after it."""
        size, counts = sequence.shape[1], lengths + self.width - 1
        posts, firsts = within(counts, size).nonzero(as_tuple=True)
        taps = torch.arange(self.width, device=sequence.device) + margin - (self.width - 1)
        positions = (posts * size + firsts)[:, None] + taps
        windows = sequence.flatten(0, 1).index_select(0, positions.flatten()).view(len(posts), -1)
        responses = self.norm(self.filters(windows))
        # Finding the peaks apart from the graph leaves a backward pass that touches only them.
        with torch.no_grad():
            padded = responses.new_full((len(counts), size, responses.shape[1]), -torch.inf)
            padded[posts, firsts] = responses
            peaks = nn.functional.max_pool2d(padded.permute(0, 2, 1)[..., None], (size, 1), return_indices=True)[1]
        return responses.gather(0, peaks.flatten(1) + (counts.cumsum(0) - counts)[:, None]).relu()
