"""The kinds of error that callers act on. Any other exception is a bug: log it and park the case."""


class ProductError(Exception):
    """An error with a stable `code` and a message that names the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class UnsuitableInput(ProductError):
    """The same input would fail again: say why and do not retry."""


class PassingFault(ProductError):
    """The surroundings failed: retry."""
