"""The Celery worker, and the queue that feeds it."""
