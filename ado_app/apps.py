from django.apps import AppConfig


class AdoConfig(AppConfig):
    name = "ado_app"
    verbose_name = "Azure DevOps"
    serves_mcp = True
