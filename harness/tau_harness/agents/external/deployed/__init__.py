"""Agents that run as a service of their own. `service.py` plays the episodes, and `chat.py` and `a2a.py` talk."""
