from django.contrib import admin

from mcp_bridge.admin import audit, profiles, rules

__all__ = ["audit", "profiles", "rules"]

admin.site.site_url = None
admin.site.index_title = "Home"
