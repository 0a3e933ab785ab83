"""The admin site around the model pages: home, inbox, roles and headers. Only the web process loads it."""
