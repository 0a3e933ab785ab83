from typing import Any, Self

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models

from mcp_bridge.env import setting
from mcp_bridge.errors import ToolError
from mcp_bridge.models.base import Setting, service_choices

IMPLICIT = "environment"


class Auth(models.TextChoices):
    DEVICE_CODE = "devicecode", "Device code"
    BROWSER = "browser", "Browser"
    PAT = "pat", "Personal access token"
    TOKEN = "token", "Bearer token"


class Cloud(models.TextChoices):
    GLOBAL = "global", "Global"
    GCC_HIGH = "gcc_high", "US Government (GCC High)"
    DOD = "dod", "US Government (DoD)"
    CHINA = "china", "China (21Vianet)"


class Profile(Setting):
    """An identity and where it is used. It holds the name of a secret's variable, never the secret."""

    name = models.SlugField()
    service = models.CharField(max_length=20, choices=service_choices)
    url = models.CharField("address", max_length=300, blank=True, help_text="Such as https://dev.azure.com/contoso")
    auth = models.CharField("sign-in", max_length=30, choices=Auth, default=Auth.DEVICE_CODE)
    cloud = models.CharField(max_length=20, choices=Cloud, default=Cloud.GLOBAL)
    tenant_id = models.CharField(max_length=100, blank=True)
    client_id = models.CharField(max_length=100, blank=True, help_text="Of your Entra app registration.")
    secret_variable = models.CharField(
        max_length=100,
        blank=True,
        validators=[RegexValidator(r"^[A-Z_][A-Z0-9_]{0,49}$", "Give the variable's name in capitals, not its value.")],
        help_text="The name of the environment variable that holds the token.",
    )
    default_project = models.CharField(max_length=200, blank=True)
    default_team = models.CharField(max_length=200, blank=True, help_text="A team of the default project.")
    allow_plain_http = models.BooleanField(
        "allow plain HTTP", default=False, help_text="Sends the credential unencrypted. Only for a trusted network."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["service", "name"], name="one_profile_per_name")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def from_environment(cls, service: str, prefix: str, secrets: dict[Auth, str], **fields: Any) -> Self:
        """The unsaved profile that a server's variables define. `secrets` names the variable for each kind of token."""
        auth = setting(f"{prefix}_AUTH", Auth.DEVICE_CODE).lower()
        allowed = [Auth.DEVICE_CODE, Auth.BROWSER, *secrets]
        if auth not in allowed:
            raise ToolError(f"{prefix}_AUTH is {auth[:20]!r}. Use one of: {', '.join(allowed)}.")
        if auth in secrets:
            fields["secret_variable"] = secrets[Auth(auth)]
        else:
            fields |= {"tenant_id": setting(f"{prefix}_TENANT_ID"), "client_id": setting(f"{prefix}_CLIENT_ID")}
        cloud = setting(f"{prefix}_CLOUD", Cloud.GLOBAL).lower()
        if cloud not in Cloud.values:
            raise ToolError(f"{prefix}_CLOUD is {cloud[:20]!r}. Use one of: {', '.join(Cloud.values)}.")
        return cls(name=IMPLICIT, service=service, auth=auth, **{"cloud": cloud, **fields})

    def setting_name(self, field: str, prefix: str) -> str:
        """Where the user sets this field, for error messages."""
        return f"The {field} of profile {self.name}" if self.pk else f"{prefix}_{field.upper()}"

    def clean(self) -> None:
        if self.name == IMPLICIT:
            raise ValidationError({"name": "This name stands for the profile that environment variables define."})
        needed = ["secret_variable"] if self.auth in (Auth.PAT, Auth.TOKEN) else ["tenant_id", "client_id"]
        if missing := [field for field in needed if not getattr(self, field)]:
            raise ValidationError(dict.fromkeys(missing, "This way of signing in needs it."))
