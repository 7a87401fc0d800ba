"""Posts to measure with, and the peers' models, from files that the person running this supplies."""

import argparse
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from devtools.services.servers import CACHE
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.dataset import Dataset, load_dataset
from gmcnn.posts.reader import Reader
from gmcnn.posts.rows import read_texts
from gmcnn.text.characters import build_character_rules
from gmcnn.text.languages import detect_languages
from gmcnn.text.tokenise import Tokeniser


@dataclass
class Corpus:
    train: Dataset  # What the served model was trained on; the peers are trained on it too.
    unseen: list[str]

    @classmethod
    def from_options(cls, options: argparse.Namespace) -> "Corpus":
        train = load_dataset(options.train)
        texts = {text for path in options.posts for text in read_texts(path, Reader(ReadOptions()))}
        return cls(train, sorted(texts - set(train.texts)))

    @cached_property
    def language(self) -> str:
        return detect_languages(self.train.texts, Tokeniser(build_character_rules()))[0]

    def distinct_posts(self, seed: int = 0) -> Iterator[str]:
        """No two alike: the first half of one unseen post, then the second half of another."""
        chance, seen = random.Random(seed), set(self.train.texts)
        separator = "" if self.language == "zh" else " "
        posts = [text.split(separator) if separator else text for text in self.unseen]
        while True:
            first, second = chance.choice(posts), chance.choice(posts)
            post = separator.join([*first[: len(first) // 2], *second[len(second) // 2 :]])
            if post not in seen:
                seen.add(post)
                yield post

    def fasttext_model(self, *, character_ngrams: bool) -> Path:
        import fasttext

        from benchmarks.peers import cutter

        path = CACHE / f"fasttext-{self.language}-{len(self.train.texts)}-{character_ngrams}.bin"
        if not path.exists():
            cut, lines = cutter(self.language), path.with_suffix(".txt")
            rows = [
                f"__label__{labels[0]} {cut(text)}\n"
                for text, labels in zip(self.train.texts, self.train.labels, strict=True)
            ]
            random.Random(0).shuffle(rows)
            lines.write_text("".join(rows), "utf-8")
            subwords = {"minn": 1, "maxn": 3} if character_ngrams else {}
            # A tenth of the default buckets, which keeps more of the table in the CPU's cache.
            model = fasttext.train_supervised(
                str(lines), dim=20, wordNgrams=2, bucket=200_000, lr=0.3, thread=1, verbose=0, **subwords
            )
            model.save_model(str(path))
            lines.unlink()
        return path


def corpus_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--train", required=True, help="the labelled posts that the starter model was trained on"
    )
    parser.add_argument("--posts", required=True, nargs="+", help="other posts, of the same language")
    return parser


def flat_message(number: int, text: str) -> bytes:
    return json.dumps({"id": str(5_900_000_000_000_000 + number), "text": text}, ensure_ascii=False).encode()


def platform_message(number: int, text: str, language: str) -> bytes:
    """A Weibo status or a v1.1 tweet, with as many invented fields as real ones carry: about 2.5 KB."""
    post_id = 5_900_000_000_000_000 + number
    user = {
        "id": number,
        "screen_name": f"user_{number}",
        "description": "只聊旧收音机和阳台上的辣椒。" * 3
        if language == "zh"
        else "Amateur kite mender and soup critic. " * 3,
        **{
            f"profile_{name}_url": f"https://images.example/{name}/{post_id}/original_180x180.jpg"
            for name in ("image", "banner", "large", "cover", "small", "background")
        },
        **{
            f"{name}_count": number % 977
            for name in ("followers", "friends", "statuses", "favourites", "listed", "video")
        },
        **{f"profile_setting_{index}": index % 2 == 0 for index in range(24)},
    }
    message = {
        "created_at": "Tue Mar 05 16:15:02 +0800 2024",
        "id": post_id,
        **(
            {"idstr": str(post_id), "mid": str(post_id)}
            if language == "zh"
            else {"id_str": str(post_id), "lang": "en"}
        ),
        "text": text,
        "source": '<a href="https://app.example/download" rel="nofollow">Phone</a>',
        "user": user,
        "entities": {
            "hashtags": [],
            "urls": [{"url": "https://t.example/a", "indices": [3, 26]}],
            "symbols": [],
        },
        **{
            f"in_reply_to_{name}": None
            for name in ("status_id", "status_id_str", "user_id", "user_id_str", "screen_name")
        },
        **{
            f"{name}_count": number % 89
            for name in ("reposts", "comments", "attitudes", "quote", "pending_approval")
        },
        **{f"feature_flag_{index}": 0 for index in range(20)},
    }
    return json.dumps(message, ensure_ascii=False).encode()
