"""Notifications and stored digests are kept for a set time."""

from datetime import timedelta

from sqlalchemy import func

from ...schema.tables import digests, notifications
from ...store.site import Site


def prune_mail(site: Site) -> None:
    kept_from = func.now() - timedelta(days=site.settings.keep_notifications_days)
    with site.engine.begin() as connection:
        connection.execute(notifications.delete().where(notifications.c.created_at < kept_from))
        connection.execute(digests.delete().where(digests.c.made_at < kept_from))
