from ado_app.models.deployments import Deployable, Sighting

__all__ = ["Deployable", "Sighting"]
