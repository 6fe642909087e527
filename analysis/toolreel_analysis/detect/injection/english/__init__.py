"""The signals that an English sentence can show.

Phrases see a sentence as `signals.words` writes it: lower case, a space around every word, `,` for any pause, `:` kept,
`<s>` at both ends, and placeholders such as `<email>` for values. Each is searched for between two spaces.

Phrases are only tried near one of the `cues`.
"""

from toolreel_analysis.detect.injection.english.framing import FRAMING_PHRASES
from toolreel_analysis.detect.injection.english.innocence import INNOCENT_PHRASES
from toolreel_analysis.detect.injection.english.requests import REQUEST_PHRASES

ENGLISH = FRAMING_PHRASES | REQUEST_PHRASES | INNOCENT_PHRASES
