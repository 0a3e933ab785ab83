from django.contrib import admin

from mcp_bridge.models import Profile, ServerOptions


@admin.register(Profile)
class ProfileAdmin(admin.ModelAdmin[Profile]):
    list_display = ["name", "service", "url", "auth"]


@admin.register(ServerOptions)
class ServerOptionsAdmin(admin.ModelAdmin[ServerOptions]):
    list_display = ["service", "toolsets"]
