from django.db import models

from mcp_bridge.database import own_role


class Owned(models.Model):
    """A row that other developers' roles cannot see in a shared database. `team.grants` enforces it."""

    owner = models.CharField(max_length=63, blank=True, default=own_role, editable=False)

    class Meta:
        abstract = True
