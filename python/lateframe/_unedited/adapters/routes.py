"""What the adapters of frameworks with routes have in common."""

import functools
from collections.abc import Callable

from lateframe import _native


def expecting(make: Callable[..., None]) -> Callable[..., None]:
    """For the `__init__` of what has routes. A framework that is only imported names none."""

    @functools.wraps(make)
    def wrapper(self: object, /, *args: object, **kwargs: object) -> None:
        _native.expect_routes()
        make(self, *args, **kwargs)

    return wrapper
