"""Labels from a Hugging Face model on this machine: a ready classifier, or an entailment model."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from gmcnn.engines.devices import choose_device
from gmcnn.errors import UserError, needs_extra
from gmcnn.labelling.labeller import NO_LABEL
from gmcnn.posts.dataset import label_key
from gmcnn.text.packing import MAX_CHARACTERS

with needs_extra("teacher", "A Hugging Face labeller"):
    import torch
    import transformers

    from gmcnn.training.loop import has_fast_bfloat16
    from gmcnn.training.vectors import reaching_the_hub

_MAX_PIECES = 256
_INPUTS_AT_ONCE = 32


class LocalModel:
    place = "on this machine"

    def __init__(self, name: str, labels: Mapping[str, str], *, device: str) -> None:
        self._source, self._device = name, torch.device(choose_device(device))
        self.name = Path(name).resolve().name if Path(name).is_dir() else name  # A card names no local path.
        self.identity = ascii(
            [name, *sorted((file.name, file.stat().st_mtime_ns) for file in Path(name).glob("*"))]
        )
        config = self._load(transformers.AutoConfig)
        if not any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ()):
            raise UserError(
                f"{name} is neither a classifier nor an entailment model. Give one that is, "
                "or serve a chat model with vLLM, Ollama or llama.cpp and give its URL."
            )
        own = [label_key(config.id2label[number]) for number in range(config.num_labels)]
        self._entailment = own.index("entailment") if "entailment" in own else None
        self._labels = list(labels)
        self._hypotheses = [meaning or f"This post is about {label}." for label, meaning in labels.items()]
        named = {label_key(text): label for label, meaning in labels.items() for text in (meaning, label)}
        self._answers = [named.get(key, NO_LABEL) for key in own]
        if self._entailment is None and (unused := set(labels) - set(self._answers)):
            raise UserError(
                f"{name} never gives {min(unused)!r}. Its labels are: {', '.join(config.id2label.values())}. "
                "Use those, or put one in each description to rename it."
            )

    def _load(self, kind: Any) -> Any:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with reaching_the_hub(self._source, "give --labeller a local folder"):
            return kind.from_pretrained(self._source, trust_remote_code=False)

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        model = self._load(transformers.AutoModelForSequenceClassification)
        return self._load(transformers.AutoTokenizer), model.float().to(self._device).eval()

    def answers(self, texts: Sequence[str]) -> Iterator[tuple[str, str | None]]:
        ordered = sorted(texts, key=len)  # To spare padding.
        size = _INPUTS_AT_ONCE if self._entailment is None else max(_INPUTS_AT_ONCE // len(self._labels), 1)
        for start in range(0, len(ordered), size):
            batch = ordered[start : start + size]
            yield from zip(batch, self._label([text[:MAX_CHARACTERS] for text in batch]), strict=True)

    def _label(self, texts: list[str]) -> list[str]:
        if self._entailment is None:
            return [self._answers[best] for best in self._logits(texts).argmax(dim=1).tolist()]
        premises = [text for text in texts for _ in self._hypotheses]
        logits = self._logits(premises, self._hypotheses * len(texts))[:, self._entailment]
        return [self._labels[best] for best in logits.view(len(texts), -1).argmax(dim=1).tolist()]

    @torch.inference_mode()
    def _logits(self, *texts: list[str]) -> torch.Tensor:
        tokenizer, model = self._parts
        limit = min(_MAX_PIECES, tokenizer.model_max_length)
        inputs = tokenizer(*texts, padding=True, truncation=True, max_length=limit, return_tensors="pt")
        with torch.autocast(self._device.type, torch.bfloat16, enabled=has_fast_bfloat16(self._device)):
            return model(**inputs.to(self._device)).logits.float()
