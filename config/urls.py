from django.contrib import admin
from django.urls import path
from django.views.generic import RedirectView

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("approve/<slug:object_id>", RedirectView.as_view(pattern_name="admin:mcp_bridge_write_change")),
    path("admin/", admin.site.urls),
]
