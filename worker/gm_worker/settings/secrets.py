"""The secrets that settings have held, so that no log or message repeats one."""

_secrets: set[str] = set()


def hide(secret: str | None) -> None:
    """Masks this value wherever a library might repeat it."""
    if secret:
        _secrets.add(secret)


def masked(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
