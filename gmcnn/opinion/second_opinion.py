"""Sends the least sure posts to the teacher, and mixes its answers into their scores."""

import hashlib
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Protocol

import msgspec
import numpy as np

from gmcnn.bundle import Bundle
from gmcnn.engines.choice import HALF_PRECISION_TOLERANCE, check_agreement
from gmcnn.engines.devices import open_on_device
from gmcnn.errors import UserError, needs_extra
from gmcnn.opinion import kept
from gmcnn.opinion.mixing import mixed_scores, sureness, sureness_limit
from gmcnn.text.packing import MAX_CHARACTERS

TEXTS_REMEMBERED = 50_000

Pending = Callable[[], np.ndarray]


class ServedTeacher(Protocol):
    def submit(self, posts: Sequence[Sequence[int]]) -> Pending:
        """Starts on one or more posts, as ids. The function returned waits for their logits."""


class SecondOpinion:
    """A post's scores depend on its text alone, never on its batch. Not safe to share between threads."""

    def __init__(self, bundle: Bundle, share: float, device: str) -> None:
        if not 0 <= share <= 1:
            raise UserError(f"--second-opinion cannot be {share}. Give a share from 0 to 1, such as 0.2.")
        self.share = share
        self.fingerprint = hashlib.sha256(f"{bundle.fingerprint} {float(share)}".encode()).hexdigest()
        self.counts: Counter[str] = Counter()  # Posts: "sure" ones, those "scored", and "copy" of those.
        self.texts_remembered = TEXTS_REMEMBERED
        self._thresholds = bundle.manifest.scoring.thresholds
        self._tuning = msgspec.json.decode(
            kept.checked_file(bundle, kept.TUNING).read_bytes(), type=kept.Tuning
        )
        with needs_extra("second-opinion", "--second-opinion"):
            from tokenizers import Tokenizer
        self._tokenizer = Tokenizer.from_file(str(kept.checked_file(bundle, kept.TOKENIZER)))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._tuning.max_pieces)
        self.device, self._teacher = open_on_device(device, lambda chosen: self._open(bundle, chosen))
        self.slowest_post_s = min(self._time_longest_post() for _ in range(2))
        self._answers: OrderedDict[bytes, tuple[Pending, int]] = OrderedDict()  # Least recently used first.

    def _open(self, bundle: Bundle, device: str) -> ServedTeacher:
        if device == "cpu":
            with needs_extra("second-opinion", "--second-opinion on a CPU"):
                from gmcnn.opinion.cpu import CpuTeacher
            return CpuTeacher(kept.checked_file(bundle, kept.INT8_GRAPH))
        with needs_extra("teacher", "--second-opinion on a GPU"):
            from gmcnn.opinion.gpu import GpuTeacher
        kept.checked_file(bundle, kept.CONFIG)
        tuning = self._tuning
        teacher = GpuTeacher(kept.checked_file(bundle, kept.HALF_WEIGHTS).parent, tuning.max_pieces, device)
        logits = teacher.submit(tuning.trial_posts)()
        check_agreement(logits, np.array(tuning.trial_logits), HALF_PRECISION_TOLERANCE)
        return teacher

    def forget(self) -> None:
        self._answers.clear()

    def _time_longest_post(self) -> float:
        copies = 1 if self.device == "cpu" else 64
        started = time.perf_counter()
        self._teacher.submit([max(self._tuning.trial_posts, key=len)] * copies)()
        return (time.perf_counter() - started) / copies

    def submit(self, scores: np.ndarray, texts: Sequence[str], rows: np.ndarray | None) -> Pending:
        """`scores` are the fast model's for `texts`, or `rows` of them. The function returned revises them.

        On a CPU this call does the work. On a GPU it only queues it.
        """
        unsure = np.flatnonzero(sureness(scores, self._thresholds) < sureness_limit(self._tuning, self.share))
        self.counts["sure"] += len(scores) - len(unsure)
        answers = self._ask([texts[row] for row in (unsure if rows is None else rows[unsure]).tolist()])

        def revise() -> np.ndarray:
            revised = scores.copy()
            if answers:
                logits = np.array([pending()[place] for pending, place in answers])
                multi_label = self._thresholds is not None
                revised[unsure] = mixed_scores(scores[unsure], logits, self._tuning, multi_label=multi_label)
            return revised

        return revise

    def _ask(self, texts: list[str]) -> list[tuple[Pending, int]]:
        """Where each text's logits will be. A copy shares the answer of its first, even one under way."""
        # The tokenizer refuses half of a surrogate pair, which a post cut short can end in.
        contents = [text[:MAX_CHARACTERS].encode(errors="replace") for text in texts]
        keys = [hashlib.blake2b(content, digest_size=16).digest() for content in contents]
        new = {
            key: text.decode() for key, text in zip(keys, contents, strict=True) if key not in self._answers
        }
        if new:
            posts = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(list(new.values()))]
            pending = cache(self._teacher.submit(posts))
            self._answers.update((key, (pending, place)) for place, key in enumerate(new))
        self.counts.update(scored=len(new), copy=len(keys) - len(new))
        answers = [self._answers[key] for key in keys]
        for key in keys:
            self._answers.move_to_end(key)
        while len(self._answers) > self.texts_remembered:
            self._answers.popitem(last=False)
        return answers
