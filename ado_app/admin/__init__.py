from ado_app.admin import deployments

__all__ = ["deployments"]
