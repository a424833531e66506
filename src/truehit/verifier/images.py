"""Load images from paths, URLs or bytes. They are always sent inline, so that a cached score follows their content."""

import asyncio
import os
import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from truehit.errors import InputError
from truehit.verifier.backends import Part
from truehit.verifier.backends.transports import open_session

Image = str | bytes | os.PathLike[str]
Images = Image | Sequence[Image] | None

MAX_IMAGE_BYTES = 20 * 2**20
_FORMAT = re.compile(rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF....WEBP)", re.DOTALL)


async def load_images(images: Images) -> list[Part]:
    if images is None:
        return []
    sources = images if isinstance(images, list | tuple) else [images]
    return [await _load(source) for source in sources]


async def _load(source: object) -> Part:
    if isinstance(source, bytes | bytearray):
        name, data = "An image given as bytes", bytes(source)
    elif isinstance(source, str) and source.lower().startswith(("http://", "https://")):
        name, data = source, await _download(source)
    elif isinstance(source, str | os.PathLike):
        name, data = str(source), await asyncio.to_thread(_read, Path(source))
    else:
        raise InputError(f"An image must be a path, an http(s) URL or bytes, not {type(source).__name__}.")
    if len(data) > MAX_IMAGE_BYTES:
        raise InputError(f"{name} is larger than {MAX_IMAGE_BYTES // 2**20} MB.")
    if not (found := _FORMAT.match(data)):
        raise InputError(f"{name} is not a PNG, JPEG, GIF or WebP image.")
    return Part(b64encode(data).decode(), f"image/{found.lastgroup}")


def _read(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            return file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the image {str(path)[:200]}: {error.strerror}.") from error


async def _download(url: str) -> bytes:
    from aiohttp import ClientError

    data = bytearray()
    try:
        async with asyncio.timeout(60), open_session(url) as session, session.get(url, raise_for_status=True) as reply:
            while len(data) <= MAX_IMAGE_BYTES and (chunk := await reply.content.readany()):
                data += chunk
    except (ClientError, TimeoutError) as error:
        raise InputError(f"Cannot download the image {url}: {str(error) or 'it timed out'}") from error
    return bytes(data)
