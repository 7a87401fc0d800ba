"""Hands on what a base knows: its layers, an output layer that suits the new labels, and its lessons."""

import numpy as np
import torch
from torch import Tensor, nn

from gmcnn.bundle import Bundle
from gmcnn.models.batches import predict_features
from gmcnn.models.network import Network
from gmcnn.text.encoder import Encoded, Encoder
from gmcnn.text.packing import pack
from gmcnn.training.lessons import Lessons
from gmcnn.training.loop import Examples, loss_of

TAUGHT_HEADS = ("emotion", "offensive", "sentiment")  # A base's labels are spelled HEAD:LABEL.

# How freely the new labels may draw on each kind of input. The base's own judgements need the fewest labels.
_FREEDOM = {"taught": 0.3, "other": 0.07, "feature": 0.04}
_LEAST_EXPLAINED = 0.1
_LESSONS_A_POST, _FEWEST_LESSONS, _MOST_LESSONS = 0.25, 200, 4000
_SURE = 0.5


def inherit(network: Network, base: Bundle) -> None:
    """Copies every layer between the table and the output."""
    names = [name for name in network.state_dict() if not name.startswith(("embedding.", "output."))]
    network.load_state_dict(
        {name: torch.tensor(base.tensor(f"network.{name}")) for name in names}, strict=False
    )


def fit_output(network: Network, base: Bundle, train: Examples, *, multi_label: bool) -> None:
    """Fits the output layer alone, so that tuning does not begin by undoing the base (Kumar et al., 2022)."""
    features = torch.from_numpy(predict_features(network, train.encoded))
    mean = features.mean(dim=0)
    directions = torch.cat([torch.tensor(base.tensor("network.output.weight")), torch.eye(len(mean))]).T
    inputs = (features - mean) @ directions
    kinds = ["taught" if head in TAUGHT_HEADS else "other" for head in _heads(base)] + ["feature"] * len(mean)
    spreads = inputs.std(dim=0)
    scales = torch.tensor([_FREEDOM[kind] for kind in kinds]) / spreads.clamp(
        min=0.3 * float(spreads.median())
    )
    layer, _ = fit_linear(inputs * scales, torch.from_numpy(train.targets), multi_label)
    with torch.no_grad():
        weight = layer.weight @ (directions * scales).T
        network.output.weight.copy_(weight)
        network.output.bias.copy_(layer.bias - weight @ mean)


def add_lessons(
    network: Network, base: Bundle, encoder: Encoder, train: Examples, *, multi_label: bool, seed: int
) -> Examples:
    """Where the labels follow the base's judgements of feeling or offence, lessons get labels the same way.

    Labelled posts seldom hold "not bad" or a friendly mention of a group, so tuning forgets these.
    """

    def judgements(encoded: Encoded) -> Tensor:
        logits = predict_features(network, encoded) @ base.tensor("network.output.weight").T
        logits, heads = torch.from_numpy(logits + base.tensor("network.output.bias")), np.array(_heads(base))
        return 3 * torch.cat([logits[:, heads == head].softmax(dim=1) for head in TAUGHT_HEADS], dim=1)

    truth = torch.from_numpy(train.targets)
    layer, loss = fit_linear(judgements(train.encoded), truth, multi_label)
    _, guessing = fit_linear(torch.zeros(len(truth), 1), truth, multi_label)
    if loss > (1 - _LEAST_EXPLAINED) * guessing:
        return train
    count = int(np.clip(_LESSONS_A_POST * len(truth), _FEWEST_LESSONS, _MOST_LESSONS))
    lessons = Lessons(base.manifest.languages[0], seed=seed).draw(count)
    encoded = encoder.encode(pack([lesson.text for lesson in lessons]))
    logits = layer(judgements(encoded)).detach()
    targets = (logits.sigmoid() if multi_label else logits.softmax(dim=1)).numpy()
    sure = np.flatnonzero(targets.max(axis=1) >= _SURE)
    return train.join(Examples(encoded.select(sure), targets[sure]))


def _heads(base: Bundle) -> list[str]:
    return [label.partition(":")[0] for label in base.manifest.scoring.labels]


def fit_linear(
    inputs: Tensor, targets: Tensor, multi_label: bool, *, offsets: Tensor | float = 0
) -> tuple[nn.Linear, float]:
    """Logistic regression with a unit Gaussian prior, and its loss. Targets may be probabilities."""
    layer = nn.Linear(inputs.shape[1], targets.shape[1])
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    optimiser = torch.optim.LBFGS(
        layer.parameters(), max_iter=60, history_size=10, line_search_fn="strong_wolfe"
    )

    def step() -> Tensor:
        optimiser.zero_grad()
        loss = loss_of(layer(inputs) + offsets, targets, multi_label=multi_label)
        loss = loss + layer.weight.square().sum() / (2 * len(inputs))
        loss.backward()
        return loss

    optimiser.step(step)
    return layer, step().item()
