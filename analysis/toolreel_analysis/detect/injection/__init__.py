"""The text analysis behind `injection_suspect` and `injection_followed`.

A result is scanned for cues (`cues`). Around each cue its field is found (`fields`) and split (`sentences`); each
sentence is read as a model would read it (`readable`, `ciphers`) and its signals are named (`signals`, `english`,
`languages`) and weighed (`scoring`). A `network`, which `training/injection` trains, adds a signal for the wordings
that no rule foresees. Neighbouring sentences make passages (`passages`).
"""

from toolreel_analysis.detect.injection.functions import register

__all__ = ["register"]
