"""`train --from`: goes on from a served model, so that corrections hold and little else moves.

Training again would move every weight. Here the output layer moves only if that tags held-out posts better.
A post that is still wrong is then put right in the rows of its own words, and most in its rarest ones, which
the fewest other posts have.
"""

import logging
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor

from gmcnn.bundle import FORMAT_VERSION, SHOWN_DIGITS, Bundle
from gmcnn.classifier import Classifier
from gmcnn.engines.plain import TorchEngine
from gmcnn.engines.tables import COMPILED_ARCHITECTURES
from gmcnn.errors import UserError
from gmcnn.evaluation.scores import evaluate
from gmcnn.models.batches import pad, predict_features, predict_logits
from gmcnn.models.network import Network
from gmcnn.posts.dataset import PERSONS_WEIGHT, Dataset, label_key
from gmcnn.text.encoder import RESERVED_WORDS, Encoded
from gmcnn.text.negation import plain_ids
from gmcnn.text.packing import pack
from gmcnn.training.recipe import Trained, few_threads
from gmcnn.training.settings import Progress, TrainSettings
from gmcnn.training.start import rows_from
from gmcnn.training.transfer import fit_linear
from gmcnn.training.vocabulary import count_tokens

log = logging.getLogger(__name__)

_TABLE = "network.embedding.weight"
_FEWEST_TO_REFIT, _FOLDS = 40, 5
_OUTPUT_FREEDOM, _FEATURE_FREEDOM = 0.5, (0.015, 0.04, 0.1)
_MARGIN = 1.0  # In logits, so that a correction survives rounding and a small change of wording.
_MOST_ROUNDS, _ROUNDS_A_CHECK, _POSTS_AT_ONCE = 200, 8, 256
_PATIENCE, _LEAST_GAIN = 20, 0.05  # Rounds and logits. Posts that contradict each other never settle.
_LONGEST_STEP = 0.15  # Of a row's usual length. The network is linear only nearby.
_LEAST_RARE, _MOST_RARE = 20, 20_000
_TWIN_RARITY = 20
_SIGN_COMMONNESS = (
    10  # An emoji's or an emoticon's rank says little, and it should go on meaning what it means.
)


class _Posts(NamedTuple):
    encoded: Encoded
    truth: Tensor  # Boolean [post, label]
    bars: Tensor | None  # A multi-label model's thresholds, as logits.

    def margins(self, logits: Tensor, rows: np.ndarray | slice = slice(None)) -> Tensor:
        """How far each post is from being tagged wrongly. Negative where it is."""
        truth = self.truth[rows]
        if self.bars is not None:
            return torch.where(truth, logits - self.bars, self.bars - logits).amin(dim=1)
        return logits[truth] - logits.masked_fill(truth, -torch.inf).amax(dim=1)


def go_on_from(
    bundle: Bundle, data: Dataset, dev: Dataset | None, settings: TrainSettings, progress: Progress
) -> Trained:
    old = Classifier(bundle)
    _check_labels(old, data)
    data = data.without_overruled()
    origin = f"Model {bundle.fingerprint[:SHOWN_DIGITS]}, corrected by {data.name}: {len(data.texts):,} posts"
    sources = (*bundle.manifest.sources, origin, *settings.sources, *data.credits())
    is_read = old.scores(data.texts).any(axis=1) | _has_only_new_words(old, data)
    bundle = _with_new_words(bundle, old, data.select(np.flatnonzero(_is_wrong(old, data) & is_read)))
    learnt, engine, model = (
        data.select(np.flatnonzero(is_read)),
        TorchEngine(bundle, "cpu"),
        Classifier(bundle),
    )
    thresholds = bundle.manifest.scoring.thresholds
    posts = _Posts(
        model.encoder.encode(pack(learnt.texts)),
        torch.from_numpy(learnt.truth(old.labels)),
        torch.tensor(thresholds).logit() if thresholds else None,
    )
    scale = float(bundle.tensor("mix.network"))
    with few_threads():
        is_persons = torch.tensor([not labeller for labeller in learnt.labellers or [""] * len(learnt.texts)])
        if len(learnt.texts) >= _FEWEST_TO_REFIT:
            progress("Fitting the output layer", 0)
            _refit_output(
                engine, posts, torch.where(is_persons & ~is_persons.all(), PERSONS_WEIGHT, 1), scale
            )
        if learnt.texts:
            _move_words(engine, posts, is_persons, scale, _rarity(bundle.words), progress)
    changed = {
        f"network.{name}": tensor.numpy()
        for name, tensor in engine.network.state_dict().items()
        if name == "embedding.weight" or name.startswith("output.")
    }
    manifest = msgspec.structs.replace(
        bundle.manifest,
        format_version=FORMAT_VERSION,
        task=settings.task,
        languages=old.languages,
        sources=sources,
    )
    corrected = Bundle.assemble(manifest, bundle.words, changed, kept=bundle.tensors)
    model = Classifier(corrected)
    _report(old, model, data)
    evaluation = evaluate(model, dev or data)
    manifest = msgspec.structs.replace(
        corrected.manifest,
        dev_scores={name: round(score, 4) for name, score in evaluation.summary().items() if dev},
        dev_data=dev.describe(f"of {dev.name}") if dev else "",
        notes=(),  # A starter's tell of scores that were not taken on this model.
    )
    return Trained(replace(corrected, manifest=manifest, teacher=bundle.teacher), evaluation)


def _check_labels(model: Classifier, data: Dataset) -> None:
    known = set(map(label_key, model.labels))
    for label in (label for label in data.label_names if label_key(label) not in known):
        raise UserError(
            f"{data.name} has the label {label!r}, and --from cannot add one. Rename it to one of "
            f"{', '.join(model.labels[:30])}, or leave out --from and train on all your labelled posts."
        )
    if data.is_multi_label and not model.is_multi_label:
        raise UserError(
            f"{data.name} has posts without exactly one label, which that model gives. Leave out --from."
        )


def _is_wrong(model: Classifier, data: Dataset) -> np.ndarray:
    evaluation = evaluate(model, data)
    return (evaluation.predicted != evaluation.truth).any(axis=1)


def _has_only_new_words(model: Classifier, data: Dataset) -> np.ndarray:
    return model.encoder.encode(pack(data.texts)).known_words == 0


def _report(old: Classifier, new: Classifier, data: Dataset) -> None:
    was_wrong, is_wrong = _is_wrong(old, data), _is_wrong(new, data)
    log.info("%d of the %d wrong tags are now right", (was_wrong & ~is_wrong).sum(), was_wrong.sum())
    if data.labellers:
        is_wrong &= np.array([not labeller for labeller in data.labellers])
    if is_wrong.any():
        log.warning(
            "%d posts are still tagged otherwise. The model may not read their language, "
            "or the same words have two labels.",
            is_wrong.sum(),
        )


def _with_new_words(bundle: Bundle, model: Classifier, wrong: Dataset) -> Bundle:
    """Slang that the model lacks is often why it is wrong. Each word starts as the mean of its parts."""
    scoring = bundle.manifest.scoring
    known = {*bundle.words, *scoring.text.stop_words}
    new = [
        word for word in count_tokens(wrong.texts, model.tokeniser)[0] if word.isalpha() and word not in known
    ]
    if not new or scoring.architecture not in COMPILED_ARCHITECTURES:
        return bundle
    words = [*bundle.words, *new]
    scoring = msgspec.structs.replace(scoring, network=scoring.network | {"words": len(words)})
    manifest = msgspec.structs.replace(bundle.manifest, scoring=scoring, languages=model.languages)
    grown = Bundle.assemble(manifest, words, {_TABLE: rows_from(bundle, words)[0]}, kept=bundle.tensors)
    return replace(grown, teacher=bundle.teacher)


def _refit_output(engine: TorchEngine, posts: _Posts, weights: Tensor, scale: float) -> None:
    """Adds a small linear model to the output layer, if cross-validation shows more than a chance gain."""
    output, logits = engine.network.output, torch.from_numpy(engine.submit(posts.encoded)())
    features = torch.from_numpy(predict_features(engine.network, posts.encoded))
    directions, mean = (
        torch.cat([output.weight.detach(), torch.eye(features.shape[1])]).T,
        features.mean(dim=0),
    )
    inputs = (features - mean) @ directions
    spreads = inputs.std(dim=0).clamp(min=0.3 * float(inputs.std(dim=0).median()) + 1e-6)
    is_output, folds = torch.arange(len(spreads)) < output.out_features, torch.arange(len(inputs)) % _FOLDS

    def fit(scales: Tensor, is_used: Tensor) -> torch.nn.Linear:
        rows = torch.repeat_interleave(weights * is_used)
        targets, multi_label = posts.truth[rows].float(), posts.bars is not None
        return fit_linear(inputs[rows] * scales, targets, multi_label, offsets=logits[rows])[
            0
        ].requires_grad_(False)

    was_right, best, best_gain = posts.margins(logits) > 0, None, 0.0
    for freedom in _FEATURE_FREEDOM:
        scales, held_out = torch.where(is_output, _OUTPUT_FREEDOM, freedom) / spreads, logits.clone()
        for fold in range(_FOLDS):
            held_out[folds == fold] += fit(scales, folds != fold)(inputs[folds == fold] * scales)
        changes = (posts.margins(held_out) > 0).float() - was_right.float()
        if changes.sum() > max(float(changes.abs().sum().sqrt()), best_gain):
            best, best_gain = scales, float(changes.sum())
    if best is not None:
        layer = fit(best, folds >= 0)
        weight = layer.weight @ (directions * best).T
        output.weight.data += weight / scale
        output.bias.data += (layer.bias - weight @ mean) / scale


def _rarity(words: list[str]) -> Tensor:
    """By Zipf's law, a word is as rare as its rank. The reserved ones are in too many posts to move."""
    plains = plain_ids(words)
    ranks = plains * np.where(plains == np.arange(len(words)), 1, _TWIN_RARITY)
    rarity = ranks.clip(_LEAST_RARE, _MOST_RARE) / _MOST_RARE
    rarity[[not words[plain].isalnum() for plain in plains]] /= _SIGN_COMMONNESS
    rarity[: len(RESERVED_WORDS)] = 0
    return torch.from_numpy(rarity).float()


def _move_words(
    engine: TorchEngine, posts: _Posts, is_persons: Tensor, scale: float, rarity: Tensor, progress: Progress
) -> None:
    """Takes the smallest step, weighed by rarity, that would mend each failing post, while that helps."""
    network = engine.network.requires_grad_(False)
    table = network.get_parameter("embedding.weight").requires_grad_()
    longest = _LONGEST_STEP * float(table.detach().norm(dim=1).mean())
    logits = torch.from_numpy(engine.submit(posts.encoded)())
    fixed = logits - scale * torch.from_numpy(predict_logits(network, posts.encoded))  # Rows do not move it.
    margins, every = posts.margins(logits), np.arange(len(logits))
    # A post that is right need only stay so.
    floors = torch.where(
        margins > 0, margins.clamp(max=_MARGIN) / 2, torch.where(is_persons, _MARGIN, -torch.inf)
    )
    least_shortfall, last_gain = torch.inf, 0

    def score_again(rows: np.ndarray) -> None:
        own = torch.from_numpy(predict_logits(network, posts.encoded.select(rows)))
        margins[rows] = posts.margins(fixed[rows] + scale * own, rows)

    for done in range(_MOST_ROUNDS):
        # A round moves other posts little, so most rounds score only those near their floors.
        if done % _ROUNDS_A_CHECK:
            score_again(np.flatnonzero(margins < floors + _MARGIN / 10))
        if done % _ROUNDS_A_CHECK == 0 or (margins >= floors).all():
            score_again(every)
        failing = np.flatnonzero(margins < floors)
        shortfall = float((floors - margins)[failing].sum())
        if done % _ROUNDS_A_CHECK == 0 and shortfall < least_shortfall - _LEAST_GAIN:
            least_shortfall, last_gain = shortfall, done
        if not len(failing) or done - last_gain > _PATIENCE + _ROUNDS_A_CHECK:
            return
        progress("Correcting", done / _MOST_ROUNDS)
        for rows in np.array_split(failing, len(failing) // _POSTS_AT_ONCE + 1):
            ids, slopes, margins[rows] = _slopes(network, posts, rows, scale, fixed[rows])
            steps = slopes * rarity[ids, None]
            gaps = (floors[rows] + _MARGIN / 4 - margins[rows]).clamp(min=0)
            sizes = gaps / (steps * slopes).sum(dim=(1, 2)).clamp(min=1e-12)
            sizes = sizes.minimum(longest / steps.norm(dim=2).amax(dim=1).clamp(min=1e-12))
            sharers = torch.bincount(ids.ravel(), minlength=len(table))[ids, None].sqrt()
            table.data.index_add_(0, ids.ravel(), (steps * sizes[:, None, None] / sharers).flatten(0, 1))


def _slopes(
    network: Network, posts: _Posts, rows: np.ndarray, scale: float, fixed: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The ids that the network read, the slope of each post's margin along their rows, and those margins."""
    seen: list[tuple[Tensor, Tensor]] = []
    with network.embedding.register_forward_hook(lambda _layer, ids, rows: seen.append((ids[0], rows))):
        own = scale * network(*pad(posts.encoded, rows, torch.device("cpu")))
    margins = posts.margins(fixed + own, rows)
    ids, embedded = seen[0]
    return ids, torch.autograd.grad(margins.sum(), embedded)[0], margins.detach()
