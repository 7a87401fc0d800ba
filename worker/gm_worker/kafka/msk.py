"""Logs in to AWS MSK with IAM: an OAUTHBEARER token, signed with the usual AWS credentials."""

import os
import re
from collections.abc import Callable, Mapping

from gmcnn.errors import UserError, needs_extra

Signer = Callable[[], tuple[str, float]]  # Gives a token, and when it expires in seconds since 1970.


def msk_signer(config: Mapping[str, str]) -> Signer | None:
    """None unless the login is OAUTHBEARER, or Java's name for it, with no other source of tokens."""
    is_bearer = config.get("sasl.mechanism", "").upper() in ("OAUTHBEARER", "AWS_MSK_IAM")
    if not is_bearer or any("oauthbearer" in key for key in config):
        return None
    in_address = re.search(r"\.([a-z0-9-]+)\.amazonaws\.com", config["bootstrap.servers"])
    region = in_address[1] if in_address else os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION")
    if not region:
        raise UserError(
            "An OAUTHBEARER login needs a source of tokens. For AWS MSK, set AWS_REGION; "
            "for another provider, give the sasl.oauthbearer settings."
        )
    with needs_extra("msk", "Logging in to AWS MSK"):
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    def sign() -> tuple[str, float]:
        token, expiry_ms = MSKAuthTokenProvider.generate_auth_token(region)
        return token, expiry_ms / 1000

    try:  # The clients sign on threads of their own, where the cause would be lost.
        sign()
    except Exception as error:
        raise UserError(
            f"Cannot sign a login to AWS MSK ({error}). Give the worker AWS credentials: "
            "a role, AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None
    return sign
