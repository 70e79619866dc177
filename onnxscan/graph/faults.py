"""The ways in which work on one node can end without a result."""


class Unknown(Exception):
    """Raised on reading a shape or value that is not known. Whatever was being computed from it is unknown too."""


class Mismatch(Exception):
    """The inputs of a node do not fit each other or its attributes."""

    def __init__(self, message: str, *clash: int) -> None:
        """`clash` has the sizes that should have been equal, if that is the fault."""
        super().__init__(message)
        self.clash = clash


class Invalid(Exception):
    """A node lacks an input or an attribute that its operator needs, or has one of the wrong type."""


BAD_NUMBERS = (ArithmeticError, IndexError, ValueError)
"""What arithmetic on a node's sizes raises if the file holds nonsense, such as 0 heads or a rank that is too low.

Any other exception in a rule is a fault of ours, and is not caught.
"""

NO_RESULT = (Unknown, Mismatch, Invalid, *BAD_NUMBERS)
"""For analyses that come after the shapes, by when the cause has been reported."""
