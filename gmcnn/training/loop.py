"""Fits a network by gradient descent, with early stopping."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from gmcnn.models.batches import join, pad, predict_logits
from gmcnn.models.network import Network
from gmcnn.text.encoder import EDGE, UNKNOWN, Encoded, Encoder
from gmcnn.text.packing import pack
from gmcnn.training.settings import Progress

_PATIENCE = 2
_MIN_STEPS_PER_EPOCH = 50  # A small set is repeated, so that an epoch is long enough to judge.
_BATCHES_SORTED_TOGETHER = 4
_MAX_GRADIENT = 5.0
_MIN_GAIN = 0.002  # A smaller share of the dev loss is no reason to go on.
_WORD_DROPOUT = 0.1


class Examples(NamedTuple):
    encoded: Encoded
    targets: np.ndarray  # [post, label]: 0 and 1, or a teacher's probabilities.

    @classmethod
    def of(cls, encoder: Encoder, texts: Sequence[str], targets: np.ndarray) -> "Examples":
        return cls(encoder.encode(pack(texts)), targets.astype(np.float32))

    def join(self, other: "Examples") -> "Examples":
        return Examples(join([self.encoded, other.encoded]), np.concatenate([self.targets, other.targets]))


@dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: int
    learning_rate: float
    adversarial: float  # The size of the worst-case nudge to a post's embeddings, relative to theirs.
    multi_label: bool
    pretrained: bool = False  # Then batch norm keeps its statistics, and epoch 0 may be the best.


def loss_of(logits: Tensor, targets: Tensor, *, multi_label: bool) -> Tensor:
    if multi_label:
        return nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(logits)
    return nn.functional.cross_entropy(logits, targets)


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def shuffled_batches(
    lengths: np.ndarray, size: int, random: np.random.Generator, *, sorted_together: int
) -> list[np.ndarray]:
    """One pass over the rows. Nearby batches are sorted by length together, to spare padding."""
    batches = []
    order = random.permutation(len(lengths))
    for group in np.array_split(order, math.ceil(len(order) / (size * sorted_together))):
        batches += np.array_split(
            group[np.argsort(lengths[group], kind="stable")], math.ceil(len(group) / size)
        )
    return [batches[index] for index in random.permutation(len(batches))]


def fit_network(
    network: Network, train: Examples, dev: Examples | None, schedule: Schedule, progress: Progress
) -> int:
    """Leaves the network with a running average of its weights, from the epoch with the least dev loss.

    Returns that epoch's number. Without `dev`, it runs every epoch. Randomness comes from torch's seed.
    """
    random = np.random.default_rng(int(torch.randint(2**31, ())))
    weights: list[Tensor] = [weight for weight in network.parameters() if weight.numel()]
    optimiser = torch.optim.Adam(_parameter_groups(network, schedule.learning_rate), fused=True)
    dense = [weight for name, weight in network.named_parameters() if not name.startswith("embedding.")]
    average = [weight.detach().clone() for weight in weights]
    best_loss, best_epoch, best_state = math.inf, 0, dict[str, Tensor]()
    steps = gained_at = 0
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm1d)]
    for epoch in range(0 if schedule.pretrained else 1, schedule.epochs + 1):
        batches = _epoch(np.diff(train.encoded.offsets), random) if epoch else []
        network.train()
        for norm in norms:
            norm.train(not schedule.pretrained)
        for index, rows in enumerate(batches):
            _backward(network, train, rows, schedule)
            nn.utils.clip_grad_norm_(dense, _MAX_GRADIENT)
            optimiser.step()
            optimiser.zero_grad()
            steps += 1
            get_ema_multi_avg_fn(1 - max(1 / len(batches), 4 / (steps + 3)))(average, weights, steps)
            progress(f"Training, epoch {epoch}", (index + 1) / len(batches))
        with _holding(weights, average):
            _refresh_batch_norm(network, [] if schedule.pretrained else norms, train, batches[:20])
            loss = _dev_loss(network, dev, schedule) if dev else -epoch
            if not best_state or loss < best_loss - _MIN_GAIN * abs(best_loss):
                gained_at = epoch
            if not best_state or loss < best_loss:
                best_loss, best_epoch = loss, epoch
                best_state = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        if dev and epoch - gained_at >= _PATIENCE:
            break
    network.load_state_dict(best_state)
    return best_epoch


def _parameter_groups(network: Network, learning_rate: float) -> list[dict]:
    projection = [weight for name, weight in network.named_parameters() if name == "embedding.projection"]
    others = [weight for name, weight in network.named_parameters() if name != "embedding.projection"]
    return [{"params": others, "lr": learning_rate}, {"params": projection, "lr": learning_rate / 2}]


def _epoch(lengths: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    size = int(np.clip(len(lengths) // 200, 32, 128))
    batches: list[np.ndarray] = []
    while len(batches) < _MIN_STEPS_PER_EPOCH:
        batches += shuffled_batches(lengths, size, random, sorted_together=_BATCHES_SORTED_TOGETHER)
    return batches


def _backward(network: Network, train: Examples, rows: np.ndarray, schedule: Schedule) -> None:
    device = network.output.weight.device
    ids, lengths = pad(train.encoded, rows, device)
    # A base has learnt to bear unknown words, and beside the nudges, hiding more only costs accuracy.
    if not (schedule.pretrained and schedule.adversarial):
        ids = ids.masked_fill((torch.rand(ids.shape, device=device) < _WORD_DROPOUT) & (ids != EDGE), UNKNOWN)
    targets = torch.from_numpy(train.targets[rows]).to(device)

    def run(on_embedded: Callable[[Tensor], Tensor]) -> None:
        with (
            network.embedding.register_forward_hook(lambda _layer, _ids, embedded: on_embedded(embedded)),
            torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)),
        ):
            logits = network(ids, lengths)
        loss_of(logits.float(), targets, multi_label=schedule.multi_label).backward()

    seen: list[Tensor] = []

    def remember(embedded: Tensor) -> Tensor:
        embedded.retain_grad()
        seen.append(embedded)
        return embedded

    run(remember)
    if schedule.adversarial:  # Miyato, Dai and Goodfellow (2017).
        slope = seen[0].grad
        assert slope is not None
        size = (
            schedule.adversarial * seen[0].detach().square().mean().sqrt() * (lengths * slope.shape[2]).sqrt()
        )
        nudge = slope * (size / slope.norm(dim=(1, 2)).clamp(min=1e-12))[:, None, None]
        run(lambda embedded: embedded + nudge)


@contextmanager
def _holding(weights: list[Tensor], values: list[Tensor]) -> Iterator[None]:
    own = [weight.data for weight in weights]
    for weight, value in zip(weights, values, strict=True):
        weight.data = value
    yield
    for weight, value in zip(weights, own, strict=True):
        weight.data = value


@torch.no_grad()
def _refresh_batch_norm(
    network: Network, norms: list[nn.BatchNorm1d], train: Examples, batches: list[np.ndarray]
) -> None:
    """Averaged weights need statistics of their own, taken without dropout."""
    network.eval()
    for count, rows in enumerate(batches if norms else [], 1):
        for norm in norms:
            norm.train().momentum = 1 / count
        network(*pad(train.encoded, rows, network.output.weight.device))


def _dev_loss(network: Network, dev: Examples, schedule: Schedule) -> float:
    """The loss at the best temperature, since scores are calibrated afterwards anyway."""
    logits, targets = torch.from_numpy(predict_logits(network, dev.encoded)), torch.from_numpy(dev.targets)
    return min(
        float(loss_of(logits * scale, targets, multi_label=schedule.multi_label))
        for scale in np.geomspace(0.2, 3, 40)
    )
