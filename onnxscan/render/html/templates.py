"""The templates of the pages."""

from functools import cache

import jinja2


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("onnxscan.render")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)
