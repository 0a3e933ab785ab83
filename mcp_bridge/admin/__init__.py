from mcp_bridge.admin import audit, people, profiles, rules, waits

__all__ = ["audit", "people", "profiles", "rules", "waits"]
