"""Why a pass gives up."""


class CannotRewrite(Exception):
    """A pass cannot make its change. The message is a clause that names the node and the cause."""

    def __init__(self, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.node = node
