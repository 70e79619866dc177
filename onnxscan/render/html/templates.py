"""The templates of the pages."""

import jinja2

_LOADER = jinja2.PackageLoader("onnxscan.render")
_ENVIRONMENT = jinja2.Environment(loader=_LOADER, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def template(name: str) -> jinja2.Template:
    return _ENVIRONMENT.get_template(name)
