"""S3-compatible storage, as HTTP requests with signed URLs."""

from __future__ import annotations

import os
from datetime import timedelta
from typing import Any
from urllib.parse import SplitResult, urlsplit

from shaderlink.cache.http import HttpStore, require_privacy
from shaderlink.diagnostics import UsageError

_VALIDITY = timedelta(minutes=15)
# The first variable of each pair needs the second. Without it, obstore would ignore the first in silence, and ask the
# instance metadata service for credentials.
_PAIRS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
)


def _refuse_half_set_credentials() -> None:
    """obstore prefers an access key with its secret, so the other variables do not matter if both are set."""
    if os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY"):
        return
    for given, needed in _PAIRS:
        if os.environ.get(given) and not os.environ.get(needed):
            raise UsageError(f"{given} is set but {needed} is not; an s3:// cache needs both or neither")


def _require_private_endpoint() -> None:
    """Refuse an unencrypted endpoint. A signed URL has the key's id and any session token, and can be replayed."""
    names = ("AWS_ENDPOINT_URL_S3",) if os.environ.get("AWS_ENDPOINT_URL_S3") else ("AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    for name in filter(os.environ.get, names):
        try:
            endpoint = urlsplit(os.environ[name])
            if endpoint.scheme not in ("http", "https") or not endpoint.hostname:
                raise ValueError
        except ValueError:
            raise UsageError(f"{name} is not an http:// or https:// URL") from None
        require_privacy(endpoint)


def _endpoint_option() -> dict[str, Any]:
    """Pass `AWS_ENDPOINT_URL_S3` on. obstore before 0.11 ignores it, and the requests would then go to Amazon."""
    return {"endpoint": endpoint} if (endpoint := os.environ.get("AWS_ENDPOINT_URL_S3")) else {}


def open_s3(url: SplitResult, timeout: float) -> HttpStore:
    """obstore finds the credentials and signs each request. We send it, because obstore would follow a redirect."""
    # Such a URL seems to name a server. If we ignored that, the requests would go to Amazon instead.
    if url.username is not None or url.port or url.query:
        raise UsageError(
            "an s3:// cache is only a bucket and a prefix; give the server in AWS_ENDPOINT_URL_S3, the region in "
            "AWS_REGION, and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    _refuse_half_set_credentials()
    _require_private_endpoint()
    try:
        import obstore
    except ImportError:
        raise UsageError(
            "an s3:// cache needs the extra 's3': pip install \".[s3]\" in shaderlink's checkout"
        ) from None

    store = None
    sources = (
        "AWS_ACCESS_KEY_ID",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        "AWS_METADATA_ENDPOINT",
    )
    # With none of these obstore would ask the instance metadata service, which nobody told it to do.
    if any(map(os.environ.get, sources)):
        try:
            store = obstore.store.S3Store(url.hostname, **_endpoint_option())
        except Exception:
            raise UsageError("the AWS_* variables do not describe a usable S3 store") from None

    def locate(method: str, key: str) -> SplitResult:
        if store is None:
            raise OSError("no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        path = "/".join([*filter(None, url.path.split("/")), key])
        signed: SplitResult = urlsplit(obstore.sign(store, method, path, _VALIDITY))  # type: ignore[call-overload]
        require_privacy(signed)  # obstore chooses the endpoint, and reads more variables for it than we do.
        return signed

    return HttpStore(locate, timeout)
