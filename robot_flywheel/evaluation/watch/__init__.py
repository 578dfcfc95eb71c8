"""Noticing that production has changed, within a budget of false alarms."""
