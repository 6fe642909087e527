"""The fix for executor.py: a Toolbox holds a write that timed out as in doubt, and never repeats it."""

from toolreel.loop import Toolbox
from toolreel_analysis.demo.tools import get_order, issue_refund

_toolbox = Toolbox([get_order, issue_refund], approve=lambda call: call.arguments["amount"] <= 200)

DEFINITIONS = _toolbox.definitions
execute = _toolbox.execute_async
