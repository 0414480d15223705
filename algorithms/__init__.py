"""The Processing provider: one thin file per tool, and what the tools share with the docks."""
