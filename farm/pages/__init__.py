"""The dashboard: thin views over the documents that the API gives."""

from flask import Flask
from flask_wtf import CSRFProtect

from farm import formatting
from farm.pages import assets, login, views


def register_pages(app: Flask) -> None:
    # The API has no cookies to abuse, so only the pages' blueprints ask for the check.
    app.config.update(WTF_CSRF_CHECK_DEFAULT=False, WTF_CSRF_TIME_LIMIT=None)
    CSRFProtect(app)
    for module in (login, views, assets):
        app.register_blueprint(module.routes)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    for show in (formatting.figure, formatting.size, formatting.moment, formatting.plural, formatting.settings_summary):
        app.add_template_filter(show)
