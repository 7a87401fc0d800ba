"""The sentences here are model-written."""

import msgspec
import numpy as np
import pytest
import wordfreq

import gmcnn
from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.tagger import Tagger
from gmcnn.bundle import Bundle
from gmcnn.routing import NO_KNOWN_WORD, NO_LABEL, NO_WORDS
from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import RESERVED_WORDS, Encoder
from gmcnn.text.languages import detect_languages, format_1_languages
from gmcnn.text.packing import MAX_CHARACTERS, pack
from gmcnn.text.tokenise import Tokeniser

TOKENISER = Tokeniser(build_character_rules())
SENTENCES = {
    "en": "The train was late again and nobody told us why",
    "zh": "火车又晚点了，也没有人告诉我们原因",
    "es": "El tren llegó tarde otra vez y nadie nos dijo por qué",
    "fr": "C'est encore en retard et personne ne nous a dit pourquoi",
    "de": "Der Zug war schon wieder zu spät und niemand sagt warum",
    "pt": "O trem atrasou de novo e ninguém disse o motivo",
    "tr": "Tren yine geç kaldı ve kimse nedenini söylemedi",
    "ru": "Поезд опять опоздал, и никто не сказал почему",
    "ar": "تأخر القطار مرة أخرى ولم يخبرنا أحد عن السبب",
    "ja": "電車がまた遅れて、理由も教えてもらえなかった",
    "ko": "기차가 또 늦었는데 아무도 이유를 말해주지 않았다",
    "und": "Treni imechelewa tena na hakuna aliyetuambia sababu yenyewe",
}


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """Serves starter models under other tasks. Returns each post's tags as "task by starter"."""
    folders = tmp_path_factory.mktemp("models")

    def tagger_for(*models, **settings):
        for starter, task in models:
            if not (folders / f"{starter}-{task}").exists():
                bundle = Bundle.load(starter)
                manifest = msgspec.structs.replace(bundle.manifest, task=task)
                Bundle(manifest, bundle.words, bundle.tensors).save(folders / f"{starter}-{task}")
        names = [str(folders / f"{starter}-{task}") for starter, task in models]
        return Tagger(ModelSettings(model=names, device="cpu", **settings))

    return tagger_for


@pytest.fixture(scope="module")
def tagger(serve):
    return serve(("twitter-sentiment", "tone"), ("weibo-emotion", "tone"), ("weibo-emotion", "mood"))


def given(tagger, text, **said):
    """The post's tags, each as its task and the language of the model that gave it."""
    languages = {model.fingerprint: model.classifier.languages[0] for model in tagger.models}
    tags = tagger.submit([text], **{key: [value] for key, value in said.items()})().tags[0]
    return [f"{tag.task}:{languages[tag.model]}" for tag in tags]


@pytest.mark.parametrize(
    ("text", "said", "expected"),
    [
        (SENTENCES["en"], {}, ["tone:en"]),
        (SENTENCES["zh"], {}, ["tone:zh", "mood:zh"]),
        ("My 华为 phone is the worst one yet", {}, ["tone:en"]),
        ("@田中 you are wonderful", {}, ["tone:en"]),
        ("新买的iPhone今天就坏了，真生气", {}, ["tone:zh", "mood:zh"]),
        ("This is the worst day of my whole life 我很生气", {}, ["tone:en", "mood:zh"]),
        ("今天上班迟到又被老板骂了一顿 what a day", {}, ["tone:zh", "mood:zh"]),
        ("我の生日真开心", {}, ["tone:zh", "mood:zh"]),
        ("ヽ(ﾟ∀ﾟ)ﾉ开心", {}, ["tone:zh", "mood:zh"]),
        ("今日は最高", {}, []),
        ("这个客服真是 so stupid 气死我了", {}, ["tone:zh", "mood:zh"]),
        ("die die die", {}, ["tone:en"]),
        ("😂", {}, ["tone:en", "mood:zh"]),
        ("😂", {"platforms": "weibo"}, ["tone:zh", "mood:zh"]),
        ("😂", {"languages": "zh-CN"}, ["tone:zh", "mood:zh"]),
        ("[泪]", {"platforms": "twitter"}, ["tone:zh", "mood:zh"]),
        ("no", {"languages": "und"}, ["tone:en"]),
        ("no", {"languages": "es"}, []),
        ("東京到着", {"languages": "ja"}, []),
        (SENTENCES["en"], {"languages": "fr"}, ["tone:en"]),
        (SENTENCES["fr"], {"languages": "en"}, []),
        (SENTENCES["zh"], {"languages": "en"}, ["tone:zh", "mood:zh"]),
    ],
)
def test_each_task_goes_to_the_model_that_reads_most_of_the_post(tagger, text, said, expected):
    assert given(tagger, text, **said) == expected


def test_a_post_with_no_tag_says_why(tagger, serve):
    foreign = {language: text for language, text in SENTENCES.items() if language not in ("en", "zh")}
    texts = [SENTENCES["en"], "转发微博 http://t.cn/x", "zxqvj", *foreign.values()]
    tagged = tagger.submit(texts)()
    reasons = [NO_WORDS, NO_KNOWN_WORD, *(f"no model reads its language ({name})" for name in foreign)]
    assert tagged.reasons == dict(enumerate(reasons, 1))
    assert [bool(tags) for tags in tagged.tags] == [True] + [False] * len(reasons)
    strict = serve(("twitter-sentiment", "tone"), min_score=1)
    assert strict.submit([SENTENCES["en"]])().reasons == {0: NO_LABEL}
    nothing = strict.submit([])()
    assert (nothing.tags, nothing.reasons, nothing.truncated) == ([], {}, [])


def test_only_posts_over_the_limit_are_marked_as_cut(tagger):
    assert tagger.submit(["a" * MAX_CHARACTERS, "a" * (MAX_CHARACTERS + 1), "a"])().truncated == [1]


def test_a_batch_is_cut_once_and_looked_up_once_for_each_vocabulary(tagger, monkeypatch):
    calls = []
    for owner, name in ((Tokeniser, "tokenise"), (Encoder, "look_up")):
        step = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *given, step=step: calls.append(step.__name__) or step(*given)
        )
    tagger.submit([SENTENCES["en"], SENTENCES["zh"]])()
    assert calls == ["tokenise", "look_up", "look_up"]


def test_a_post_is_tagged_alike_alone_and_in_a_batch(tagger):
    texts = [*SENTENCES.values(), "", "😂", "so good 太好了太好了"]
    assert tagger.submit(texts)().tags == [tagger.submit([text])().tags[0] for text in texts]


@pytest.mark.parametrize(("starter", "language"), [("twitter-sentiment", "en"), ("weibo-emotion", "zh")])
def test_the_library_scores_only_a_models_own_language(starter, language):
    scores = gmcnn.load(starter).scores(list(SENTENCES.values()))
    assert np.array(list(SENTENCES))[scores.any(axis=1)].tolist() == [language]


@pytest.mark.parametrize("language", SENTENCES)
def test_a_training_sets_language_is_found(language):
    assert detect_languages([SENTENCES[language], "😂"] * 5, TOKENISER) == (language,)


def test_a_second_language_counts_but_a_stray_post_does_not():
    texts = [SENTENCES["es"]] * 80 + [SENTENCES["ar"]] * 10 + [SENTENCES["de"], "no"]
    assert detect_languages(texts, TOKENISER) == ("es", "ar")


@pytest.mark.parametrize("language", ["es", "ar", "und"])
def test_format_1_called_every_other_language_english(language):
    words = [*RESERVED_WORDS, *TOKENISER.tokenise(pack([SENTENCES[language]])).by_post()[0]]
    assert language in format_1_languages(["en"], words, TOKENISER)
    assert "de" not in format_1_languages(["en"], words, TOKENISER)


def test_format_1_keeps_a_minority_language():
    english = wordfreq.top_n_list("en", 2000)
    french = iter(wordfreq.top_n_list("fr", 200))
    words = [next(french) if place % 10 == 9 else word for place, word in enumerate(english)]
    assert format_1_languages(["en"], english, TOKENISER) == ("en",)
    assert format_1_languages(["en"], words, TOKENISER) == ("en", "fr")
