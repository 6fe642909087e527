"""Page headings and charts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from toolreel_analysis.charts import Chart
from toolreel_dashboard.ui.html import part


@contextmanager
def heading(title: str, subtitle: str = "") -> Iterator[None]:
    """A page's title, with the block's widgets on its right."""
    with st.container(horizontal=True, vertical_alignment="center", key="heading"):
        part("heading", title, subtitle)
        yield


def chart(drawn: Chart, *, empty: str, leads_to: Callable[[dict[str, Any]], str] | None = None) -> None:
    """A chart in a card. A click on a mark goes to the address that `leads_to` makes of the mark's row."""
    with st.container(key=f"card-{hash(drawn.title):x}", gap="xsmall", height="stretch"):
        part("card_title", drawn.title)
        if not drawn.rows:
            part("blank", empty)
            return
        spec: dict[str, Any] = drawn.spec | {
            "background": "transparent",
            "padding": {"top": 2, "right": 4, "bottom": 2, "left": 0},
        }
        if leads_to is not None:
            spec["data"] = {"values": [row | {"link": leads_to(row)} for row in drawn.rows]}
            spec["encoding"] = spec["encoding"] | {"href": {"field": "link"}}
            spec["usermeta"] = {"embedOptions": {"loader": {"target": "_self"}}}
        # In a layer the rows stay JSON. At the top Streamlit would load pandas, to convert them.
        layer = {name: spec.pop(name) for name in ("data", "transform", "mark", "encoding") if name in spec}
        st.vega_lite_chart(spec=spec | {"layer": [layer]}, width="stretch", alt=drawn.title)
