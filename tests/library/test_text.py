import random
import time
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmcnn.text.characters import build_character_rules
from gmcnn.text.encoder import NUMBER, RESERVED_WORDS, UNKNOWN, Encoder, TextSettings
from gmcnn.text.features import list_features, word_rows
from gmcnn.text.packing import MAX_CHARACTERS, pack
from gmcnn.text.stop_words import STOP_WORDS
from gmcnn.text.tokenise import Tokeniser

with warnings.catch_warnings(action="ignore"):
    import jieba

TOKENISER = Tokeniser(build_character_rules())
WORDS = [
    *RESERVED_WORDS,
    "the",
    "good",
    "day",
    "run",
    "together",
    "goose",
    "not",
    "god",
    "开",
    "心",
    "的",
    "!",
]


def tokens(text):
    return TOKENISER.tokenise(pack([text])).by_post()[0]


def words_of(text, encoder=None):
    encoder = encoder or Encoder(WORDS, build_character_rules(), TextSettings())
    return [WORDS[word] for word in encoder.encode(pack([text])).ids]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("好吃//@甲:难吃//@乙 :同感", "好吃"),
        ("//@甲:难吃//@乙 :同感", "难吃 同感"),
        ("转发微博//@甲:难吃", "难吃"),
        ("回复@甲://@乙:同感", "同感"),
        ("请转发微博抽奖", "请 转发 微 博 抽奖"),
        ("回复@甲:谢谢", "谢谢"),
        ("RT @name: nice one", "nice one"),
        ("start @name: nice", "start @ : nice"),
        ("mail me@home.example", "mail me @ home . example"),
        ("#话题# #名[超话]#", "# 话题 # # 名 #"),
        ("#RunTogether McDonald", "# run together mcdonald"),
        ("[泪]泪[doge]doge", "[泪] 泪 [doge] doge"),
        ("👨\u200d👩\u200d👧👍🏽❤️🇨🇳🇬🇧", "👨\u200d👩\u200d👧 👍 ❤ 🇨🇳 🇬🇧"),
        ("fine :) <3 re:post", "fine :) <3 re : post"),
        ("2号盆 维生素c 展开全文c", "2 号 盆 维生素 c"),
        ("这是 2号盆·好 打开网页链接", "这 是 2 号 盆 · 好 打开 网页 链接"),
        ("🙂\u200d↔️", "🙂\u200d↔"),
        ("好看...全文", "好看"),
        ("好看 O网页链接 显示地图 [组图共3张] 原图", "好看"),
        ("好看 L某人的微博视频 2云溪·芦花公园 ", "好看"),
        ("http://t.cn/Zz00aa1真好", "真 好"),
        ("see https://a.example/b?c=1&d=2 now", "see now"),
        ("http://t.cn/x[泪]", "[泪]"),
        ("awww. so cute", "awww . so cute"),
        ("開\u200b心ＡＢＣ\r\nCafé", "开心 abc cafe"),
        ("Don’t!!!! 42 3rd", "don't !! 42 3rd"),
        ("it\\u2019s\\nfine", "it's fine"),
        ("half \ud83d", "half"),
        ("sad \\ud83d\\ude2d \\ud83d", "sad 😭"),
        ("you &amp; me &lt;3 R&D &lt", "you & me <3 r & d & lt"),
        ("好 http://t.cn/abc// @甲:太差", "好"),
        ("L某人的微博视频 好看", "好看"),
        ("好看！L小Lisa的秒拍视频", "好看 !"),
        ("开会 \n小林厨房的微博视频", "开会"),
        ("开会。小林厨房的微博视频", "开会 。"),
        ("好看 L秒拍视频", "好看"),
        ("好看 L封城第二天，带大家看实况 #旅行#", "好看 # 旅行 #"),
        ("好看 O网页链接今天天气不错", "好看 今天天气 不错"),
        ("衣服 L码穿起来实在太小了", "衣服 l 码 穿 起来 实在 太小 了"),
        ("哈哈 喜欢你的微博视频", "哈哈 喜欢 你 的 微 博 视频"),
        ("转发微博", ""),
        ("轉發微博。", "。"),
        ("Repost", ""),
        ("please repost", "please repost"),
        ("//@甲:转发微博//@乙:难吃", "难吃"),
        ("don&#8217;t don&#x2019;t don&#146;t don&rsquo;t don&amp;#39;t", "don't " * 5),
        ("&#128557; &#55357;&#56877; &amp;amp;amp;&nbsp;ok", "😭 😭 & ok"),
        ("&#; &#xz; &nothing; &#9999999;", "& # ; & # xz ; & nothing ;"),
        ("new example.com/news/worst-ev... one", "new one"),
        ("see youtu.be/x9 my-site.example/2024/awful bbc.co.uk, ok", "see , ok"),
        ("看weibo.com/123真好", "看 真 好"),
        ("lovelypic.twitter.com/x day.pic.twitter.com/x", "lovely day ."),
        ("sad.so sad.he/she tired.and/or 3.5/5", "sad . so sad . he / she tired . and / or 3 . 5 / 5"),
        ("@客服你们就是骗子我气死了", "@ 你们 就是 骗子 我 气死 了"),
        ("@云溪银行客服你们是骗子 退钱", "@ 你们 是 骗子 退钱"),
        ("@小明气死我了", "@ 气死我了"),
        ("@王小明你真棒", "@ 你 真棒"),
        ("@tom生日快乐！", "@ 生日快乐 !"),
        ("@愤怒的小鸟 早", "@ 早"),
        ("@今天我不开心 早", "@ 早"),
        ("早@快乐的小猪和小熊", "早 @"),
        ("@name.bsky.social @name@host.example hi", "@ @ @ hi"),
    ],
)
def test_posts_are_normalised_to_these_tokens(text, expected):
    assert tokens(text) == expected.split()


@pytest.fixture(scope="module")
def dictionary_words():
    jieba.setLogLevel("ERROR")
    jieba.initialize()
    chinese = [
        word for word, count in jieba.dt.FREQ.items() if count and all("一" <= part <= "龥" for part in word)
    ]
    return sorted(chinese, key=jieba.dt.FREQ.get, reverse=True)


def assert_cut_as_jieba(runs):
    """Returns how many characters were left after normalising."""
    cuts = TOKENISER.tokenise(pack(runs)).by_post()
    for cut in cuts:
        assert cut == jieba.lcut("".join(cut), HMM=False)
    return sum(len(word) for cut in cuts for word in cut)


def test_runs_of_dictionary_words_are_cut_as_jieba_cuts_them(dictionary_words):
    chance = random.Random(0)
    pools = [dictionary_words[:200], dictionary_words[:20_000], dictionary_words]
    runs = ["".join(chance.choices(chance.choice(pools), k=chance.randint(1, 25))) for _ in range(6000)]
    assert assert_cut_as_jieba(runs) == sum(map(len, runs))


@given(
    st.lists(
        st.text(
            st.characters(min_codepoint=0x4E00, max_codepoint=0x9FD5) | st.sampled_from("哈啊好的不一中国人"),
            min_size=1,
        ),
        min_size=1,
    )
)
def test_any_chinese_characters_are_cut_as_jieba_cuts_them(dictionary_words, runs):
    assert_cut_as_jieba(runs)


FRAGMENTS = st.sampled_from(
    [
        *"#[]@:/.\\ ·2L\u200d👍🇨泪",
        "//@",
        "http://",
        "[组图共",
        "张] 原图",
        "\\u00",
        "\\ud83d",
        "\\ude2d",
        "&amp",
        "&#",
        "55357;",
        "a.com",
        " L",
        "转发微博",
        "&lt;",
        "// @",
        "回复@",
        "rt @",
        "展开全文",
        "的微博视频",
    ]
)
POSTS = st.lists(FRAGMENTS | st.text(st.characters(), max_size=4), max_size=20).map("".join)


@settings(max_examples=400)
@given(st.lists(POSTS, max_size=6))
def test_any_text_gives_the_same_tokens_alone_and_in_a_batch(posts):
    together = TOKENISER.tokenise(pack(posts)).by_post()
    assert together == [tokens(post) for post in posts]
    assert all(token and " " not in token for post in together for token in post)


@pytest.mark.parametrize(
    "unit",
    [
        "a.",
        "a.b/",
        "&amp;",
        "@好",
        " L好",
        "好",
        "a",
        "#",
        "[",
        ".",
        "//@",
        "@",
        "·",
        "http://",
        "的微博视频",
        "\\u",
        "👍\u200d",
    ],
)
def test_repetitive_text_costs_about_as_much_as_ordinary_text(unit):
    def cost(text):
        posts = pack([text] * 50)
        started = time.thread_time()
        assert TOKENISER.tokenise(posts).offsets[-1] <= 50 * MAX_CHARACTERS
        return time.thread_time() - started

    # Quadratic work would be about a thousand times dearer.
    assert min(cost(unit * 200_000) for _ in range(3)) < 100 * cost("今天 weather 不错, " * 200)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("goooood", ["good"]),
        ("geese", ["goose"]),
        ("geeeeseeee", ["goose"]),
        ("gooooddaaay", ["good", "day"]),
        ("togethers", ["together"]),
        ("goodzxqv", [RESERVED_WORDS[UNKNOWN]]),
        ("day" * 6, ["day"] * 6),
        ("day" * 7, [RESERVED_WORDS[UNKNOWN]]),
        ("running day's", ["run", "day"]),
        ("#runtogether", ["<unknown>", "run", "together"]),
        ("开心", ["开", "心"]),
        ("zxqv 1234567", [RESERVED_WORDS[UNKNOWN], RESERVED_WORDS[NUMBER]]),
    ],
)
def test_words_that_the_vocabulary_lacks_are_resolved(text, expected):
    assert words_of(text) == expected


def test_the_resolver_is_asked_once_for_a_word():
    encoder = Encoder(WORDS, build_character_rules(), TextSettings())
    assert words_of("goooood goooood", encoder) == words_of("goooood goooood", encoder) == ["good", "good"]
    assert (encoder.resolver.misses, encoder.resolver.local_hits) == (1, 3)


def test_answers_stay_right_when_more_words_arrive_than_the_cache_holds(monkeypatch):
    monkeypatch.setattr("gmcnn.text.resolver.CACHED_ANSWERS", 4)
    encoder = Encoder(WORDS, build_character_rules(), TextSettings())
    text = " ".join(f"go{'o' * count}d da{'y' * count}" for count in range(3, 20))
    assert words_of(text, encoder) == words_of(text, encoder) == ["good", "day"] * 17


def test_stop_words_go_but_negations_stay():
    encoder = Encoder(WORDS, build_character_rules(), TextSettings(stop_words=tuple(STOP_WORDS)))
    assert words_of("not the good 的", encoder) == ["not", "good"]
    assert STOP_WORDS.isdisjoint(["不", "没", "没有", "别", "无", "no", "not", "never", "nor", "but"])


def test_the_hashes_that_stored_models_hold_have_not_changed():
    encoder = Encoder(WORDS, build_character_rules(), TextSettings())
    keys, _ = list_features(encoder.encode(pack(["together 开心"])), word_rows(WORDS))
    assert int(np.bitwise_xor.reduce(keys)) == 286273632
