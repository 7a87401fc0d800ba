"""Fine-tunes a Hugging Face encoder and has it score posts. Both steps resume where they stopped."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from gmcnn.training.loop import has_fast_bfloat16, loss_of, shuffled_batches
from gmcnn.training.settings import Progress
from gmcnn.training.vectors import reaching_the_hub

log = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 180
MAX_PIECES = 128

_BATCH_SIZE = 32
_LEARNING_RATE = 4e-5
_POSTS_PER_SCORE_FILE = 4096
_BUILT_LIKE_BERT = ("bert", "roberta", "xlm-roberta", "electra")


class Teacher:
    def __init__(
        self,
        name: str,
        texts: list[str],
        truth: np.ndarray,
        *,
        epochs: int | None,
        multi_label: bool,
        folder: Path,
        device: str,
        progress: Progress,
    ) -> None:
        self._name, self._texts, self._truth = name, texts, truth
        self._epochs = epochs or (4 if len(texts) < 10_000 else 2)
        self._multi_label, self._device, self._progress = multi_label, torch.device(device), progress
        self.folder = folder / _digest(name, self._epochs, self._device.type, texts, truth.tobytes())
        self.folder.mkdir(parents=True, exist_ok=True)

    def probabilities(self, texts: Sequence[str], *, temperature: float = 1.0) -> np.ndarray:
        logits = torch.from_numpy(self.logits(texts)) / temperature
        return (logits.sigmoid() if self._multi_label else logits.softmax(dim=1)).numpy()

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """[post, label]. Fine-tunes first, unless these posts were scored before."""
        parts = []
        for start in range(0, len(texts), _POSTS_PER_SCORE_FILE):
            part = texts[start : start + _POSTS_PER_SCORE_FILE]
            file = self.folder / f"scores-{_digest(part)}.pt"
            if not file.exists():
                _save(self._score(part), file)
            parts.append(torch.load(file, weights_only=True))
            self._progress("Scoring with the teacher", (start + len(part)) / len(texts))
        return torch.cat(parts).numpy()

    def _from_hub(self, load: Callable[..., Any], **options: Any) -> Any:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with reaching_the_hub(self._name, "give --teacher a local folder"):
            return load(self._name, **options)

    @cached_property
    def tokenizer(self) -> Any:
        return self._from_hub(transformers.AutoTokenizer.from_pretrained)

    def _forward(self, model: Any, texts: list[str]) -> torch.Tensor:
        # Few distinct shapes: the CPU back end keeps buffers for each one that it meets.
        inputs = self.tokenizer(
            texts,
            padding=True,
            pad_to_multiple_of=4,
            truncation=True,
            max_length=MAX_PIECES,
            return_tensors="pt",
        )
        with torch.autocast(self._device.type, torch.bfloat16, enabled=has_fast_bfloat16(self._device)):
            return model(**inputs.to(self._device)).logits.float()

    def pieces(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), truncation=True, max_length=MAX_PIECES).input_ids

    def _piece_counts(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([len(ids) for ids in self.pieces(texts)])

    def _score(self, texts: Sequence[str]) -> torch.Tensor:
        model = self.tuned_model
        logits = torch.empty(len(texts), self._truth.shape[1])
        with torch.no_grad():
            for rows in np.array_split(np.argsort(self._piece_counts(texts)), math.ceil(len(texts) / 64)):
                logits[rows] = self._forward(model, [texts[row] for row in rows]).cpu()
        return logits

    @cached_property
    def tuned_model(self) -> Any:
        with torch.random.fork_rng():
            torch.manual_seed(0)
            load = transformers.AutoModelForSequenceClassification.from_pretrained
            model = self._from_hub(load, num_labels=self._truth.shape[1], ignore_mismatched_sizes=True)
            if model.config.model_type in _BUILT_LIKE_BERT:
                # Only the first piece is read, so most of the last layer's work can be left out.
                last = model.base_model.encoder.layer[-1].attention.output
                last.register_forward_pre_hook(lambda _layer, inputs: tuple(part[:, :1] for part in inputs))
            self._fine_tune(model.to(self._device))
        return model.eval().to(torch.bfloat16 if has_fast_bfloat16(self._device) else torch.float32)

    def _fine_tune(self, model: Any) -> None:
        random, lengths = np.random.default_rng(0), self._piece_counts(self._texts)
        batches = [
            rows
            for _ in range(self._epochs)
            for rows in shuffled_batches(lengths, _BATCH_SIZE, random, sorted_together=64)
        ]
        model.get_input_embeddings().requires_grad_(False)  # Up to a third of the weights, for no gain.
        model.train()
        rate = _LEARNING_RATE
        if self._device.type == "cpu" and model.config.model_type in _BUILT_LIKE_BERT:
            # The lower layers have least to learn, and leaving them alone saves a third of the work.
            layers, rate = model.base_model.encoder.layer, 2 * _LEARNING_RATE
            for part in (model.base_model.embeddings, *layers[: len(layers) // 2]):
                part.eval().requires_grad_(False)
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        optimiser = torch.optim.AdamW(weights, fused=True)
        checkpoint, done = self.folder / "checkpoint.pt", 0
        if checkpoint.exists():
            state = torch.load(checkpoint, map_location="cpu", weights_only=True)
            model.load_state_dict(state["model"])
            optimiser.load_state_dict(state["optimiser"])
            done = state["steps"]
            log.info("Resuming the teacher after step %d of %d", done, len(batches))
        saved_at = time.monotonic()
        for step, rows in enumerate(batches[done:], done + 1):
            torch.manual_seed(step)  # So that a resumed run drops the same units.
            share = step / (len(batches) + 1)
            optimiser.param_groups[0]["lr"] = rate * min(share / 0.06, (1 - share) / 0.94)
            targets = torch.from_numpy(self._truth[rows]).float().to(self._device)
            logits = self._forward(model, [self._texts[row] for row in rows])
            loss_of(logits, targets, multi_label=self._multi_label).backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            if step == len(batches) or time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS:
                _save(
                    {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "steps": step},
                    checkpoint,
                )
                saved_at = time.monotonic()
            self._progress("Fine-tuning the teacher", step / len(batches))


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _save(value: object, file: Path) -> None:
    draft = file.with_suffix(".part")
    torch.save(value, draft)
    draft.replace(file)
