"""`trial`."""


def trial() -> None:
    raise NotImplementedError
