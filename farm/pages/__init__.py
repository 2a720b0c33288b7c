"""The dashboard: thin views over the documents that the API gives."""

import re

from flask import Flask
from flask_wtf import CSRFProtect
from markupsafe import Markup, escape

from farm import formatting
from farm.pages import assets, login, views


def prose(text: str) -> Markup:
    """Messages mark commands and keys with backticks."""
    return Markup(re.sub(r"`([^`\n]{1,200})`", r"<code>\1</code>", escape(text)))


def register_pages(app: Flask) -> None:
    # The API has no cookies to abuse, so only the pages' blueprints ask for the check.
    app.config.update(WTF_CSRF_CHECK_DEFAULT=False, WTF_CSRF_TIME_LIMIT=None)
    CSRFProtect(app)
    for module in (login, views, assets):
        app.register_blueprint(module.routes)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.add_template_filter(prose)
    for show in (formatting.figure, formatting.size, formatting.moment, formatting.plural, formatting.settings_summary):
        app.add_template_filter(show)
