"""Reports as one self-contained page. Names reach it only through Jinja's escaping, or as JSON that is set as text."""
