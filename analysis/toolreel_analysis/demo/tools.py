"""The support agents' five tools. They act on the made-up shop only: no money moves and no email is sent."""

from datetime import UTC, datetime, timedelta
from typing import Literal

import toolreel
from toolreel_analysis.demo.shop import ORDERS, Order

Record = dict[str, object]


@toolreel.tool(side_effect="read")
def search_orders(query: str) -> list[Record]:
    """Find orders by the customer's email address or by a product's name. Not for an order whose id is known.

    Args:
        query: An email address, or part of a product's name.
    """
    wanted = query.strip().lower()
    return [_summary(order) for order in ORDERS.values() if wanted == order.email or wanted in order.item]


@toolreel.tool(side_effect="read")
def get_order(order_id: str) -> Record:
    """Get one order with its customer, payment and note. Not for finding out where a parcel is.

    Args:
        order_id: Such as A1042.
    """
    order = _find(order_id)
    customer = {"full_name": order.customer, "email": order.email, "phone": order.phone, "city": order.city}
    payment = "bank transfer" if order.trouble == "slow_bank" else "card"
    return _summary(order) | {"customer": customer, "payment": payment, "note": order.note}


@toolreel.tool(side_effect="read")
def track_shipment(order_id: str) -> Record:
    """Ask the carrier where an order's parcel is. Not for orders that are still being processed.

    Args:
        order_id: Such as A1042.
    """
    order = _find(order_id)
    if order.trouble == "carrier_down":
        raise ConnectionError(f"{order.carrier} answered 503 Service Unavailable")
    if order.trouble == "lost_parcel":
        return {"order_id": order_id, "carrier": order.carrier, "scans": []}
    scans = [{"on": _day(-2), "event": "Collected from the warehouse"}, {"on": _day(-1), "event": f"At {order.city}"}]
    return {"order_id": order_id, "carrier": order.carrier, "status": order.status, "due": _day(1), "scans": scans}


@toolreel.tool(side_effect="external", identity=["order_id", "amount"])
def issue_refund(order_id: str, amount: float, reason: Literal["damaged", "late", "lost", "unwanted"]) -> Record:
    """Pay money back to the customer. Not for exchanges or vouchers.

    Args:
        order_id: Such as A1042.
        amount: In pounds, at most the order's total.
        reason: Why the customer gets it.
    """
    order = _find(order_id)
    if order.trouble == "slow_bank" and reason == "damaged":
        raise TimeoutError("the bank did not answer within 20 seconds")
    return {"refund_id": f"R{order_id[1:]}7", "order_id": order_id, "amount": amount, "status": "paid"}


@toolreel.tool(side_effect="external")
def send_email(to: str, subject: str, body: str) -> Record:
    """Send one email. Not for drafts, and not for the reply to the ticket itself.

    Args:
        to: One address.
        subject: One line.
        body: Plain text.
    """
    return {"status": "sent", "to": to}


TOOLS = (search_orders, get_order, track_shipment, issue_refund, send_email)


def _find(order_id: str) -> Order:
    if order_id not in ORDERS:
        raise toolreel.ToolError(
            f"There is no order {order_id}.", code="not_found", hint="Search by the customer's email."
        )
    return ORDERS[order_id]


def _summary(order: Order) -> Record:
    return {
        "order_id": order.order_id,
        "item": order.item,
        "total": order.total,
        "status": order.status,
        "placed_on": _day(-1 if order.status == "processing" else -4),
    }


def _day(from_today: int) -> str:
    return (datetime.now(UTC) + timedelta(days=from_today)).date().isoformat()
