"""Limits failed logins, by address, within one server process."""

import logging

from flask import current_app, request
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from farm.common.limits import FAILED_LOGINS_PER_MINUTE
from farm.errors import TooManyTries

log = logging.getLogger(__name__)
LIMIT = RateLimitItemPerMinute(FAILED_LOGINS_PER_MINUTE)


def new_limiter() -> MovingWindowRateLimiter:
    return MovingWindowRateLimiter(MemoryStorage())


def refuse_if_limited() -> None:
    if not current_app.extensions["login_limiter"].test(LIMIT, str(request.remote_addr)):
        raise TooManyTries(
            f"{FAILED_LOGINS_PER_MINUTE} logins from this address failed within a minute. "
            "Check the token, which may have expired or been revoked, and try again in a minute."
        )


def count_failure() -> None:
    refuse_if_limited()
    current_app.extensions["login_limiter"].hit(LIMIT, str(request.remote_addr))
    log.warning("A login failed.", extra={"address": request.remote_addr})
