"""Finds a bundle: in a folder, on the Hugging Face Hub, or at any URL that fsspec reads.

A string of the form `owner/name` is the Hub's only if there is no folder `owner` here. So a
mistyped name in a real folder never reaches the network, and nor does any `Path`.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from utterly_runtime.bundle import CONFIG, MODEL_CARD, Bundle
from utterly_runtime.disk import cache_folder, naming, raise_if_full
from utterly_runtime.errors import BundleError, UtterlyError
from utterly_runtime.extras import require
from utterly_runtime.stopping import scratch_folder

AnyPath = str | os.PathLike[str]

_URL = re.compile(r"([\w+-]+::)*[a-z][\w+-]+://")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HUB_URL = re.compile(rf"hf://({_HUB_ID.pattern})(?:@([^/]+))?(?:/(.*))?")
_SECRETS = re.compile(r"(?<=://)[^\s/]*@|\?\S*")  # a URL's user and password, and its query


def open_bundle(source: AnyPath) -> Bundle:
    if isinstance(source, str) and _URL.match(source):
        url = source.rstrip("/")
        return _from_hub(url) if url.startswith("hf://") else _from_url(source)
    if isinstance(source, str) and _HUB_ID.fullmatch(source) and not Path(source).parent.exists():
        try:
            return _from_hub(f"hf://{source}")
        except UtterlyError as error:
            raise BundleError(f"there is no folder {source}, and {error}") from None
    return Bundle(source)


def shown(source: AnyPath) -> str:
    """As a message or a table may give it."""
    name = os.fspath(source)
    return _SECRETS.sub("", name) if _URL.match(name) else name


def _from_hub(url: str) -> Bundle:
    """Into the Hub's own cache, and with its own token, revisions and offline mode."""
    if not (parts := _HUB_URL.fullmatch(url)):
        raise BundleError(f"{shown(url)} is not of the form hf://OWNER/NAME[@REVISION][/FOLDER]")
    require("huggingface_hub", extra="hub", purpose=f"fetching {url}")
    from huggingface_hub import constants, errors, hf_hub_download

    repository, revision, inside = parts.groups()

    def fetch(name: str, revision: str | None) -> Path:
        return Path(hf_hub_download(repository, name, subfolder=inside, revision=revision))

    with _fetching(url, constants.HF_HUB_CACHE):
        config = fetch(CONFIG, revision)
        bundle = Bundle(config.parent)
        # The snapshot's folder is named for its commit, so a push meanwhile mixes nothing.
        commit = config.parents[len(Path(inside or "").parts)].name
        for name in bundle.files:
            fetch(name, commit)
        with suppress(errors.EntryNotFoundError):
            fetch(MODEL_CARD, commit)
    return bundle


def _from_url(url: str) -> Bundle:
    """The config is read each time. It holds every checksum, and so names the cached copy."""
    require("fsspec", extra="remote", purpose=f"fetching {shown(url)}")
    import fsspec

    (cache := cache_folder() / "bundles").mkdir(0o700, parents=True, exist_ok=True)
    with _fetching(url, cache):
        system, root = fsspec.url_to_fs(url)

        def fetch(name: str) -> bytes:
            content: bytes = system.cat_file(f"{root.rstrip('/')}/{name}")
            return content

        config = fetch(CONFIG)
        (folder := cache / hashlib.sha256(config).hexdigest()[:32]).mkdir(exist_ok=True)
        _keep(folder / CONFIG, config)
        bundle = Bundle(folder)
        with suppress(FileNotFoundError):
            _keep(folder / MODEL_CARD, fetch(MODEL_CARD))
        for name in bundle.files:
            try:
                bundle.read(name)
            except BundleError:  # missing, or fetched while the bundle was being uploaded
                _keep(folder / name, fetch(name))
                bundle.read(name)
    return bundle


def _keep(path: Path, content: bytes) -> None:
    """Whole or not at all, as other processes may be fetching the same bundle."""
    with naming(path), scratch_folder(path.parent.parent) as scratch:
        (staged := scratch / path.name).write_bytes(content)
        staged.replace(path)


@contextmanager
def _fetching(url: str, cache: str | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each file system and HTTP client has its own
        raise_if_full(error, cache)
        cause = str(error).strip().partition("\n")[0]
        for secret in _SECRETS.findall(url):
            cause = cause.replace(secret, "")
        if not isinstance(error, UtterlyError):
            cause = f"{type(error).__name__}: {cause}"
        raise BundleError(f"cannot fetch the bundle {shown(url)} ({cause})") from None
