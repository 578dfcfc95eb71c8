"""`register`."""


def register() -> None:
    raise NotImplementedError
