"""Keeps the values of secret-looking variables and options out of what is stored and shown."""

import json
import re
from collections.abc import Collection, Mapping

from farm.common.words import Json

SECRET_NAME = re.compile("pass|secret|token|key|credential|auth|licen[cs]e", re.IGNORECASE)
# Such as MAX_TOKENS=1024, whose value would be struck out of every log.
NOT_A_SECRET = re.compile(r".{0,3}|[\d.]{1,7}|true|false", re.IGNORECASE)
REMOVED = "REMOVED"


def secrets_in(*settings: Mapping[str, str]) -> list[str]:
    pairs = (pair for each in settings for pair in each.items())
    return [value for name, value in pairs if SECRET_NAME.search(name) and not NOT_A_SECRET.fullmatch(value)]


def secrets_of_job(spec: Json) -> list[str]:
    sections = [*spec["backends"].values(), *(model.get("compile", {}) for model in spec["models"].values())]
    return secrets_in(*(section.get(key, {}) for section in sections for key in ("env", "options")))


def without(secrets: Collection[str], text: str) -> str:
    """In each form that a value takes: as it is, inside shell or YAML quotes, and inside JSON, once or twice."""
    for secret in secrets:
        forms = [secret, secret.replace("'", "'\"'\"'"), secret.replace("'", "''")]
        for _ in range(2):
            forms += [json.dumps(form, ensure_ascii=escape)[1:-1] for form in forms for escape in (False, True)]
        for form in sorted(set(forms), key=len, reverse=True):
            text = text.replace(form, REMOVED)
    return text
