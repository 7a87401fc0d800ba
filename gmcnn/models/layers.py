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
            peaks = nn.functional.max_pool2d(
                padded.permute(0, 2, 1)[..., None], (size, 1), return_indices=True
            )[1]
        return responses.gather(0, peaks.flatten(1) + (counts.cumsum(0) - counts)[:, None]).relu()


def masked(sequence: Tensor, lengths: Tensor) -> Tensor:
    """Zeros past each post's end, so that a convolution sees the same there in any batch."""
    return sequence * within(lengths, sequence.shape[1])[..., None]


def max_over_time(sequence: Tensor, lengths: Tensor) -> Tensor:
    return sequence.masked_fill(~within(lengths, sequence.shape[1])[..., None], -torch.inf).max(dim=1).values


def mean_over_time(sequence: Tensor, lengths: Tensor) -> Tensor:
    return masked(sequence, lengths).sum(dim=1) / lengths[:, None]


def last_step(sequence: Tensor, lengths: Tensor) -> Tensor:
    return sequence[torch.arange(len(sequence)), lengths - 1]


def k_max(sequence: Tensor, lengths: Tensor, keep: Tensor, size: int) -> Tensor:
    """Each channel's `keep[post]` largest values, in their order, then zeros up to `size` positions."""
    sequence = nn.functional.pad(sequence, (0, 0, 0, max(size - sequence.shape[1], 0)))
    outside = ~within(lengths, sequence.shape[1])[..., None]
    # A stable sort settles ties by position, which padding cannot change.
    ranked = (
        sequence.detach()
        .masked_fill(outside, -torch.inf)
        .argsort(dim=1, descending=True, stable=True)[:, :size]
    )
    keep = torch.minimum(keep, lengths)
    positions = ranked.masked_fill(~within(keep, size)[..., None], sequence.shape[1] - 1).sort(dim=1).values
    return masked(sequence.gather(1, positions), keep)


def shrink(sequence: Tensor, lengths: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Max pooling over every `size` positions, for values that are never negative."""
    pooled = nn.functional.max_pool1d(masked(sequence, lengths).transpose(1, 2), size, ceil_mode=True)
    return pooled.transpose(1, 2), (lengths + size - 1) // size


class Convolution(nn.Conv1d):
    """Over [post, position, channel], with zeros past each post's end."""

    def forward(self, sequence: Tensor, lengths: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(masked(sequence, lengths).transpose(1, 2)).transpose(1, 2)


class Bidirectional(nn.Module):
    """Each direction's states, side by side. The backward one starts at a post's own end."""

    def __init__(self, cell: type[nn.LSTM | nn.GRU], inputs: int, hidden: int) -> None:
        super().__init__()
        self.onward, self.backward = (cell(inputs, hidden, batch_first=True) for _ in range(2))

    def forward(self, sequence: Tensor, lengths: Tensor) -> Tensor:
        # Flipping each post in place is several times faster on a CPU than a packed sequence.
        size = sequence.shape[1]
        flipped = (lengths[:, None] - 1 - torch.arange(size, device=lengths.device)) % size
        posts = torch.arange(len(sequence), device=lengths.device)[:, None]
        backward = self.backward(sequence[posts, flipped])[0][posts, flipped]
        return torch.cat([self.onward(sequence)[0], backward], dim=2)


class AttentionPool(nn.Module):
    """A mean of the states, weighted by how well each matches a learnt context vector."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.score = nn.Sequential(
            nn.Linear(channels, channels), nn.Tanh(), nn.Linear(channels, 1, bias=False)
        )

    def forward(self, sequence: Tensor, lengths: Tensor) -> Tensor:
        scores = self.score(sequence).masked_fill(~within(lengths, sequence.shape[1])[..., None], -torch.inf)
        return (scores.softmax(dim=1) * sequence).sum(dim=1)
