"""A TF network as GraphML text."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

import pandas as pd

from .._checks import examples
from .text_rows import escaped, formatted_rows

_HEAD = """\
<?xml version="1.0" encoding="utf-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="name" for="graph" attr.name="name" attr.type="string"/>
<key id="is_tf" for="node" attr.name="is_tf" attr.type="boolean"/>
<key id="expression" for="node" attr.name="expression" attr.type="double"/>
<key id="weight" for="edge" attr.name="weight" attr.type="double"/>
<graph edgedefault="directed">
"""
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def graphml(name: str, nodes: dict[str, dict[str, float]], edges: pd.DataFrame) -> Iterator[str]:
    """``nodes`` have their attributes, and ``edges`` has ``source``, ``target`` and ``weight``."""
    if unwritable := list(filter(_CONTROL.search, [name, *nodes])):
        raise ValueError(f"GraphML cannot hold the control characters in {examples(unwritable)}. Rename them.")
    yield f'{_HEAD}<data key="name">{escape(name)}</data>\n'
    for node, attributes in nodes.items():
        values = "".join(f'<data key="{key}">{str(value).lower()}</data>' for key, value in attributes.items())
        yield f"<node id={quoteattr(node)}>{values}</node>\n"
    columns = [escaped(edges[column], quoteattr) for column in ("source", "target", "weight")]
    yield from formatted_rows('<edge source={} target={}><data key="weight">{}</data></edge>', columns)
    yield "</graph>\n</graphml>\n"
