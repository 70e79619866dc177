"""At least one row for each operator. A new operator takes one more row in its family."""

import pkgutil
from importlib import import_module

FAMILIES = [import_module(f"{__name__}.{family.name}") for family in pkgutil.iter_modules(__path__)]
ALL_ROWS = [row for family in FAMILIES for row in family.ROWS]
