"""Where the agent, the templates and the migrations are: inside `farm` in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE if (_PACKAGE / "agent").is_dir() else _PACKAGE.parent

AGENT = _ROOT / "agent"
WEB = _ROOT / "web"
MIGRATIONS = _ROOT / "migrations"
