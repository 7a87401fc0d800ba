"""Times the whole worker with a second opinion, beside its teacher served alone by `transformers`.

The worker reads from and writes to a mock broker in its own process. The transformer has its texts
in memory, sorted by length, and takes the best precision that the device has.
"""

import argparse
import time
from collections.abc import Sequence
from itertools import product, starmap
from pathlib import Path
from statistics import median

import torch
import transformers

from benchmarks.corpus import flat_message
from benchmarks.measuring import print_table
from gm_worker.commands.rehearsal import rehearse
from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.tagger import Tagger
from gmcnn.bundle import TEACHER
from gmcnn.posts.dataset import load_dataset
from gmcnn.training.loop import has_fast_bfloat16
from gmcnn.training.teacher import MAX_PIECES


def transformer_rate(folder: Path, texts: Sequence[str], device: str) -> float:
    """Posts per CPU-second on a CPU, and per second on a GPU."""
    is_cpu = device == "cpu"
    clock = time.process_time if is_cpu else time.perf_counter
    precisions = [torch.float32 if is_cpu else torch.float16]
    precisions += [torch.bfloat16] * (is_cpu and has_fast_bfloat16(torch.device(device)))
    tokenizer, rates = transformers.AutoTokenizer.from_pretrained(folder), []
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)

    @torch.inference_mode()
    def tag(posts: Sequence[str], size: int) -> None:
        ids = sorted(tokenizer(list(posts), truncation=True, max_length=MAX_PIECES).input_ids, key=len)
        labels = []
        for start in range(0, len(ids), size):
            batch = ids[start : start + size]
            rows = [row + [tokenizer.pad_token_id] * (len(batch[-1]) - len(row)) for row in batch]
            padded = torch.tensor(rows).to(device, non_blocking=True)
            labels.append(model(padded, padded != tokenizer.pad_token_id).logits.argmax(dim=1))
        torch.cat(labels).tolist()

    for precision, size in product(precisions, (8,) if is_cpu else (256, 1024)):
        model.to(device, precision)
        tag(texts[:size] if is_cpu else texts, size)  # A GPU prepares kernels for each new shape.
        started = clock()
        tag(texts, size)
        rates.append(len(texts) / (clock() - started))
    return max(rates)


def worker_rate(tagger: Tagger, texts: Sequence[str], device: str) -> float:
    tagger.models[0].classifier.second_opinion.forget()
    stopwatch = rehearse(list(starmap(flat_message, enumerate(texts))), tagger, {}).stopwatch
    return len(texts) / (stopwatch.cpu_s if device == "cpu" else stopwatch.wall_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="Labelled posts that the model did not learn from.")
    parser.add_argument("--model", type=Path, required=True, help="A model that keeps its teacher.")
    parser.add_argument("--share", type=float, action="append")
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--posts", type=int, default=1000, help="The transformer alone gets a fifth on a CPU."
    )
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(1)
    texts, device = list(dict.fromkeys(load_dataset(options.data).texts))[: options.posts], options.device
    alone = transformer_rate(options.model / TEACHER, texts[:: 5 if device == "cpu" else 1], device)
    rows = [("transformers, alone", "100%", alone, "1.0")]
    for share in options.share or [0.2]:
        tagger = Tagger(ModelSettings(model=[str(options.model)], device=device, second_opinion=share))
        rate = median(worker_rate(tagger, texts, device) for _ in range(options.runs))
        counts = tagger.models[0].classifier.second_opinion.counts
        sent = 1 - counts["sure"] / counts.total()
        rows.append((f"--second-opinion {share}", f"{sent:.1%}", rate, f"{rate / alone:.1f}"))
    unit = "Posts per CPU-second" if device == "cpu" else "Posts a second"
    print_table((f"{len(texts):,} posts", "Sent", unit, "Ratio"), rows)


if __name__ == "__main__":
    main()
