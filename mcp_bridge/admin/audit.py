import json

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html

from mcp_bridge.models import AuditEvent


@admin.register(AuditEvent)
class AuditEventAdmin(admin.ModelAdmin[AuditEvent]):
    list_display = ["sequence", "at", "kind", "tool", "target", "outcome", "identity", "admin_user"]
    list_filter = ["kind", "outcome"]
    search_fields = ["=write_id", "target"]
    readonly_fields = ["details"]
    ordering = ["-sequence"]

    def details(self, event: AuditEvent) -> str:
        if not hasattr(event, "content"):
            return "Purged"
        return format_html("<pre>{}</pre>", json.dumps(event.content.data, indent=2, ensure_ascii=False))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: AuditEvent | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: AuditEvent | None = None) -> bool:
        return False
