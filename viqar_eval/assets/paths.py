"""The paths that users give in place of a download."""

from contextlib import suppress
from pathlib import Path

from viqar_eval.errors import InputError, first_few


def local_path(name: str) -> Path:
    """A path that may be absent, but that the system can be asked about."""
    try:
        path = Path(name).expanduser()
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot look for {first_few([name])}: {getattr(error, 'strerror', error)}") from error
    except RuntimeError as error:
        raise InputError(f"cannot look for {first_few([name])}: there is no such user's home folder") from error
    return path
