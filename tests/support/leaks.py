"""Everywhere that a secret could be left behind."""

from django.apps import apps
from django.conf import settings
from django.core import serializers


def everything_stored():
    """The log files, and every row of the bridge's tables."""
    rows = [row for model in apps.get_app_config("mcp_bridge").get_models() for row in model.objects.all()]
    logs = [path.read_text(encoding="utf-8") for path in settings.HOME.rglob("*.log")]
    assert logs
    return "\n".join([serializers.serialize("json", rows), *logs])
