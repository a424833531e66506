"""What the proxy answers itself: the dashboard, the admin API, feedback and metrics."""

from truehit.proxy.admin.access import admin_token, dashboard_link
from truehit.proxy.admin.routes import add_routes

__all__ = ["add_routes", "admin_token", "dashboard_link"]
