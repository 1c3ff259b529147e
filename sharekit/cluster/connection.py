"""Reaching a scheduler. Keys and raw data follow, so only over TLS or within this machine."""

import ipaddress
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import dask
from distributed import Client, Security
from distributed.versions import VersionMismatchWarning

from sharekit.errors import ClusterError, UsageError

CONNECT_TIMEOUT_S = 10
_DEFAULT_PORT = 8786
_SEE_DOCS = "(see docs/cluster.md)"


def is_private(address: str) -> bool:
    """Whether nobody on the network can read what goes to this address."""
    parts = urlsplit(address)
    if parts.scheme == "tls":
        return True
    # No other name is looked up: it could lead elsewhere a moment later.
    with suppress(ValueError):
        host = parts.hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def require_private(address: str, role: str) -> None:
    if not is_private(address):
        raise ClusterError(
            f"the {role} at {address} is neither encrypted nor on loopback, and keys and raw data "
            f"would pass through it; use tls://, or start it with --host 127.0.0.1 {_SEE_DOCS}"
        )


@contextmanager
def connect(scheduler: str) -> Iterator[Client]:
    address = _full_address(scheduler)
    require_private(address, "scheduler")
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        client = _client(address)
        try:
            # Loopback can lead, through a tunnel or a second interface, to an open cluster.
            cluster = client.scheduler_info(n_workers=-1)
            require_private(cluster["address"], "scheduler")
            for worker in cluster["workers"]:
                require_private(worker, "worker")
            yield client
        finally:
            with suppress(OSError):
                client.close()


def _full_address(scheduler: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(scheduler if "://" in scheduler else f"tcp://{scheduler}")
        if parts.scheme in ("tcp", "tls") and parts.hostname and parts.path in ("", "/"):
            # Built anew, so that Dask reads the very host that is checked here.
            host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
            return f"{parts.scheme}://{host}:{parts.port or _DEFAULT_PORT}"
    raise UsageError(
        f"--scheduler is {scheduler!r}; give an address like tls://HOST:8786 or tcp://127.0.0.1:8786"
    )


def _client(address: str) -> Client:
    security = _tls_settings() if address.startswith("tls:") else Security()
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return Client(
                address, security=security, timeout=CONNECT_TIMEOUT_S, set_as_default=False
            )
    except (OSError, RuntimeError) as error:
        cause = str(error.__cause__ or error) or f"no answer in {CONNECT_TIMEOUT_S} s"
        raise ClusterError(
            f"cannot reach the scheduler at {address}: {cause}; check that it runs, and that it "
            f"and this machine have the same TLS settings {_SEE_DOCS}"
        ) from error


def _tls_settings() -> Security:
    security = Security(require_encryption=True)
    try:
        context = security.get_connection_args("client")["ssl_context"]
    except OSError as error:
        raise ClusterError(
            f"cannot load the files in Dask's TLS settings: {error}; check distributed.comm.tls's "
            f"ca-file, client.cert and client.key {_SEE_DOCS}"
        ) from error
    if context is None:
        raise ClusterError(
            "a tls:// scheduler needs Dask's TLS settings; set distributed.comm.tls's ca-file, "
            f"client.cert and client.key {_SEE_DOCS}"
        )
    return security
