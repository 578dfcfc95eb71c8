"""Which episodes are worth a person's time?"""
