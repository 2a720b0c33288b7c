"""Background work, and Celery."""
