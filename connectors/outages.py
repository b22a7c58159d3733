"""Why a bucket or a database could not be read, in our own words. Its library's would quote addresses and keys."""

import re
from importlib import import_module
from types import ModuleType

from tieout.schemas.errors import TieoutError

# Each is looked for in the types and messages of an error and of those that led to it. The first to be found is told.
CAUSES = {
    r"InvalidObjectState|BlobArchived": "it is archived, and has to be restored first",
    r"NoCredentials|PartialCredentials|ProfileNotFound|no password supplied|DefaultAzureCredential|"
    r"Anonymous caller|connection_string or account_name": "the environment has no credentials for it",
    r"authentication ?failed|pg_hba|role .* does not exist|InvalidAccessKeyId|SignatureDoesNotMatch|"
    r"ExpiredToken|Invalid Credentials": "the credentials were refused",
    r"PermissionError|InsufficientPrivilege|permission denied|Forbidden|AuthorizationPermission": "access is denied",
    r"database .* does not exist|unable to open database": "there is no such database",
    r"not a database|malformed": "the file is not a sound SQLite database",
    r"LockNotAvailable|database is locked": "another program has locked it",
    r"invalid (dsn|uri)|Invalid endpoint|invalid .* value": "its address is not valid",
    r"translate host|gaierror|DNSError": "the host's name is not known",
    r"certificate|SSLError|support SSL": "no secure connection could be made",
    r"Timeout|timed out": "the server did not answer in time",
    r"refused|(could not|cannot) connect|unreachable|connection to server .* failed": "the server cannot be reached",
    r"Disconnected|closed|reset|terminat|Payload": "the connection was lost",
    r"No space left": "the disk is full",
}


class Unreachable(TieoutError):
    """A bucket or a database could not be read. The message is safe to store and to show."""


def unreachable(name: str, error: BaseException) -> Unreachable:
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in chain:
        chain.append(link)
        link = link.__cause__ or link.__context__
    words = " ".join(f"{type(each).__name__} {each}" for each in chain)
    causes = (cause for sign, cause in CAUSES.items() if re.search(sign, words, re.I))
    return Unreachable(f"Cannot read {name}: {next(causes, f'the request failed ({type(error).__name__})')}.")


def from_extra(module: str, extra: str, name: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise Unreachable(
            f"Cannot read {name}: it needs {module}. Install tieout with its extra: tieout[{extra}]."
        ) from None
