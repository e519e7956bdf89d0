"""Downloads that resume after a cut, wait when told to, and are checked before they are kept."""

import hashlib
import io
import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry

from objdims.core.errors import ObjdimsError
from objdims.io.files import replacing

Credentials = Callable[[str], Mapping[str, str]]  # The headers that an address may see.
_ATTEMPTS = 5
_RETRIES_ONCE_STARTED = 9
_BACKOFF = 0.5  # Seconds, doubling: 7 in all at first, and 4 minutes once started.
_TIMEOUT = (10, 60)
_log = logging.getLogger(__name__)


def _anonymous(_url: str) -> Mapping[str, str]:
    return {}


@dataclass(frozen=True)
class Checksum:
    kind: str  # sha256, md5, git-blob or size
    value: str

    def of(self, path: Path) -> str:
        size = path.stat().st_size
        if self.kind == "size":
            return str(size)
        is_blob = self.kind == "git-blob"
        start = hashlib.sha1(b"blob %d\0" % size) if is_blob else hashlib.new(self.kind)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: start).hexdigest()

    def require(self, path: Path, what: str, remedy: str) -> None:
        if (found := self.of(path)) != self.value:
            raise ObjdimsError(
                f"{what} has the wrong {self.kind}: {found} instead of {self.value}. {remedy}"
            )


class NotFoundError(ObjdimsError):
    """The server answered 404."""


class _Patience(Retry):
    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        if response and (seconds := self.get_retry_after(response)):
            _log.info("The server asks for a pause of %.0f s.", seconds)
        super().sleep(response)


class _Session(requests.Session):
    """requests drops a token whenever a redirect changes host. Here each address gets its own."""

    def __init__(self, credentials: Credentials, retries: int) -> None:
        super().__init__()
        self._credentials = credentials
        passing = (429, 502, 503, 504)
        patience = _Patience(
            retries, status_forcelist=passing, backoff_factor=_BACKOFF, raise_on_status=False
        )
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=patience))

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        request.headers.update(self._credentials(str(request.url)))
        return super().send(request, **options)


def _get(url: str, credentials: Credentials, start: int) -> requests.Response:
    """A streamed answer, from byte `start`. A lost connection, a 429 or a passing fault of the
    server is waited out, and for longer once there is something to lose."""
    session = _Session(credentials, _RETRIES_ONCE_STARTED if start else _ATTEMPTS - 1)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        response = session.get(url, headers=headers, timeout=_TIMEOUT, stream=True)
    except requests.RequestException as error:
        raise ObjdimsError(f"{url} cannot be reached ({type(error).__name__}).") from None
    if not response.ok:
        fault = NotFoundError if response.status_code == 404 else ObjdimsError
        raise fault(f"{url} answered {response.status_code}: {_reason(response)}")
    return response


def _reason(response: requests.Response) -> str:
    """OSF's API and its file server word their errors differently."""
    try:
        body = response.json()
        return str(body.get("message") or body["errors"][0]["detail"])
    except (ValueError, LookupError, AttributeError, requests.RequestException):
        return response.reason


def _receive(url: str, credentials: Credentials, file: BinaryIO) -> None:
    for _ in range(_ATTEMPTS):
        with _get(url, credentials, file.tell()) as response:
            if response.status_code != 206:
                file.seek(0)
                file.truncate()
            try:
                return file.writelines(response.iter_content(2**16))
            except requests.RequestException:
                _log.info("The connection was cut. Resuming %s", url)
    raise ObjdimsError(f"The connection to {url} was cut {_ATTEMPTS} times.")


def read_json(url: str, credentials: Credentials) -> Any:
    _receive(url, credentials, page := io.BytesIO())
    try:
        return json.loads(page.getvalue())
    except ValueError:
        raise ObjdimsError(f"{url} did not send a whole page of JSON. Try again later.") from None


def download(
    url: str, target: Path, checksum: Checksum, credentials: Credentials = _anonymous
) -> None:
    with replacing(target) as partial:
        with partial.open("wb") as file:
            _receive(url, credentials, file)
        checksum.require(
            partial, f"The download of {target.name} from {url}", "Nothing was kept. Try again."
        )
