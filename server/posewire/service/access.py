"""Bearer tokens and what each may do. gRPC, WebSocket and HTTP all ask here."""

import hashlib
import tomllib
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path

from grpc import StatusCode

from posewire.errors import InputError
from posewire.service.refusal import Refusal


class Scope(StrEnum):
    PUBLISH = "publish"
    SUBSCRIBE = "subscribe"
    ADMINISTER = "administer"
    MONITOR = "monitor"
    PREVIEW = "preview"


@dataclass(frozen=True)
class Grant:
    name: str
    scopes: frozenset[Scope]
    feeds: tuple[str, ...] = ("*",)

    def allows(self, scope: Scope, feed: str | None = None) -> bool:
        return scope in self.scopes and (feed is None or any(fnmatchcase(feed, pattern) for pattern in self.feeds))

    def sees(self, feed: str) -> bool:
        return any(self.allows(scope, feed) for scope in Scope)

    def require(self, scope: Scope, feed: str | None = None) -> None:
        if not self.allows(scope, feed):
            what = f"the {scope} scope" + (f" for the feed {feed}" if feed else "")
            raise Refusal(StatusCode.PERMISSION_DENIED, f"this caller lacks {what}; ask for a token that has it")


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Access:
    def __init__(self, tokens: Path | None, previews: bool = False) -> None:
        self._grants = _read_tokens(tokens) if tokens else None
        self.anyone = Grant("", frozenset(Scope) - (frozenset() if previews else {Scope.PREVIEW}))

    def grant(self, authorization: str | None) -> Grant:
        """For the value of an Authorization header."""
        if self._grants is None:
            return self.anyone
        kind, _, token = (authorization or "").partition(" ")
        if kind.lower() != "bearer" or (grant := self._grants.get(token_digest(token.strip()))) is None:
            raise Refusal(
                StatusCode.UNAUTHENTICATED, "the token is missing or unknown; give one from the server's operator"
            )
        return grant


def _read_tokens(path: Path) -> dict[str, Grant]:
    grants = {}
    try:
        for name, entry in tomllib.loads(path.read_text("utf-8-sig")).items():
            if unknown := entry.keys() - {"sha256", "scopes", "feeds"}:
                raise ValueError(f"{name} has the unknown key {unknown.pop()}")
            scopes, feeds = entry["scopes"], entry.get("feeds", ["*"])
            if not (isinstance(scopes, list) and isinstance(feeds, list) and len(bytes.fromhex(entry["sha256"])) == 32):
                raise ValueError(f"{name} needs lists for scopes and feeds, and 64 hex digits for sha256")
            grants[entry["sha256"].lower()] = Grant(name, frozenset(map(Scope, scopes)), tuple(map(str, feeds)))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a token file ({error}); see `posewire credentials`") from error
    return grants
