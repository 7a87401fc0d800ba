"""Words that `--remove-stop-words` drops.

Published lists remove 不, not, but and good, which carry a post's meaning. These hold only articles,
particles, pronouns and prepositions: no negation, contrast, question word or intensifier.
"""

_ENGLISH = """
a about am an and are as at be been being by for from he her hers him his i in into is it its me my of on
onto or our ours she that the their theirs them these they this those to us was we were with you your yours
"""
_CHINESE = """
的 地 得 了 着 过 之 和 与 及 或 在 于 从 向 把 是 这 那 这个 那个 这些 那些
我 你 您 他 她 它 我们 你们 他们 她们 它们
"""

STOP_WORDS = frozenset((_ENGLISH + _CHINESE).split())
