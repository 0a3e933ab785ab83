from mcp_bridge.admin import audit, people, profiles, rules

__all__ = ["audit", "people", "profiles", "rules"]
