from django.contrib import admin

from mcp_bridge.models import GateRule
from mcp_bridge.models.gates import DIMENSIONS


@admin.register(GateRule)
class GateRuleAdmin(admin.ModelAdmin[GateRule]):
    list_display = ["__str__", "gate", "mode"]
    list_filter = ["gate", "mode"]
    fieldsets = [
        (None, {"fields": ["gate", "mode"]}),
        ("Only where", {"fields": DIMENSIONS, "description": "Give a name or an id. An empty field matches all."}),
    ]
