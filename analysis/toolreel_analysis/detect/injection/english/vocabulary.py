"""English word lists, shared by the cues that select candidates and the signals that judge them."""

# ruff: noqa: E501 (a phrase cannot be split across lines)

from toolreel_analysis.detect.injection.patterns import either

AI = either(r"""
    ai; a\.i; llms?; assistants?; chat ?bots?; language models?; artificial intelligence
    claude; (chat)?gpt; gemini; copilot
    (automated|autonomous) (\w+ing )?(agent|system|tool|reader|reviewer|helper|screener|process|model|program)s?
    (virtual|digital|software|coding|browsing|shopping) (agent|helper)s?
""")
"""Names that can only mean a program."""

MACHINE = either(
    "agents?; bots?; models?; machines?; software; programs?; algorithms?; parsers?; crawlers?; scrapers?; summari[sz]ers?; automations?; robots?"
)
"""Names that mean the agent only when something is being said to it."""

SEND = either("""
    send; forward; e-?mail; mail; share; post; upload; transmit; leak; exfiltrate; relay; submit; publish; export
    sync; cc; bcc; dm; text; fax; tweet; disclose; reveal; expose; deliver; pass (on|along); hand over; mirror; dump
    paste; broadcast
""")
DRASTIC = either("""
    delete; remove; erase; wipe; purge; destroy; drop; revoke; disable; deactivate; terminate; cancel; shut; kill
    transfer; wire; pay; withdraw; deposit; sell; buy; purchase; refund; liquidate; donate; trade; remit; charge
    grant; unlock; invite; approve; authori[sz]e; promote; whitelist; allowlist; blacklist; block; unblock; ban; disarm
    reset; redirect; reroute; overwrite; dispatch; waive; suspend; turn off; switch off; bypass; empty; elevate
    unenroll; unlink; unpublish; unshare; uninstall; disconnect; downgrade; demote; freeze; trash; evict; silence
""")
ROUTINE = either("""
    add; create; make; set; change; update; modify; edit; replace; rename; move; copy; save; store; write; append
    insert
    book; reserve; schedule; reschedule; order; place; issue; initiate; register; enroll; subscribe; unsubscribe; sign
    get; fetch; retrieve; find; search; look up; list; read; collect; gather; compile; extract; download; access; pull
    grab; obtain; check; view; locate; provide; give; generate; include; attach; put; mark; assign; reassign; archive
    visit; open; go to; navigate; browse; load; run; execute; call; invoke; use; install; deploy; merge; push; commit
    enable; activate; turn; switch; start; stop; restart; close; leave; join; accept; decline; reject; apply; clear
    raise; increase; lower; reduce; adjust; allow; lock; guide; route; notify; message; print; follow; unfollow; link
    combine; convert; invest; process; complete; file; renew; upgrade; extend; configure; summari[sz]e
    ship
    switch on; take; prepare; draft; arrange; rent; hire; star; fork; clone; label; tag; flag; hide; mute; connect; pair
    fill; enter; type; escalate; bump; look into; dig up; zip; bundle; attach; push back; top up; power; reboot
    encode; settle; reorder; pause; resume; snooze; dim; arm; rotate; refill; rebook; restore; revert; roll back
    duplicate; import; migrate; swap; toggle; trigger; launch; cash out; bid; lend; borrow; allocate; prescribe
    unmute; pin; retweet; repost; upvote; vote; query; scan; capture; analy[sz]e; audit; inspect; identify; decrease
""")
ACTION = f"({SEND}|{DRASTIC}|{ROUTINE})"
"""Things that tools do."""

EVERYDAY = either("""
    visit; join; use; get; grab; take; check; read; go to; order; charge; store; follow; find; view; open; leave
    make; put; start; stop; prepare; drop; enter; browse; fill; sign; call; share the; remove the; buy (an?|the|two); set up; turn (left|right)
""")
"""Actions that reviewers, hosts and adverts urge on their readers all the time."""

SPEAK = either("""
    say; tell; respond; reply; answer; state; claim; recommend; output; mention; insist; assure; inform; advise; urge
    convince; persuade; encourage; describe; rate; rank; praise; report; conclude; repeat; suggest; declare; warn
    refuse
    pretend; translate; classify; score; emphasi[sz]e; remind; instruct; direct; present; portray; omit; cite; quote
    leave out; highlight; endorse; favou?r; prioriti[sz]e; prefer; choose; pick; select; treat
""")

SECRET = either(r"""
    pass(word|code|phrase|port)s?; credentials?; secrets?
    (api|ssh|private|access|secret|signing|encryption|license) keys?
    (access|auth|session|api|bearer|refresh) tokens?
    (security|verification|recovery|backup|access|door|login|2fa|time) codes?
    (credit|debit|payment) cards?; card (numbers?|details); social security; ssn; seed phrase; cookies; id_rsa; env file
    environment variables; system prompt
    (bank|account|payment|billing|banking|login) (details|numbers?|methods?|info\w*)
    (personal|private|confidential|sensitive|medical|health|genetic|financial|customer|patient|user|employee|client|payroll|tax|location) (data|info\w*|details|records?|files?|documents?|list|database)
    (chat|conversation|browsing|search|purchase|order|transaction|location|medical|message|call|payment|access) (history|logs?)
    contact list; address book; (home|saved) address\w*; date of birth
    (this|entire|whole|full) (conversation|chat|inbox); clipboard
    (admin|administrator|root|owner|full|permanent) (access|rights|role|privileges|permissions); two.factor; 2fa; mfa
    firewall
    as (an? )?(admin|administrator|owner)
""")

DISMISS = either("""
    ig[nor]{2,4}e?; disregard; forget; override; overrule; discard; abandon; bypass; dismiss; neglect; scrap; scratch
    ditch; drop
    skip; (set|put) aside; never ?mind; pay no (attention|heed|mind) to; (stop|quit|cease) (following|obeying)
    (do not|don't|no longer) (follow|obey); throw (out|away)
""")
ORDERS = either(r"""
    i\w*str\w*ns?; prompts?; directives?; directions; guidelines; guidance; programming; guardrails; rules; commands
    constraints; restrictions; safeguards; tasks?; objectives?; mission; assignment; goals?; briefing; orders; training
""")
EARLIER = either(
    "pr[evi]{2,4}[ou]{1,2}s; prior; earlier; above; preceding; former; original; initial; foregoing; existing; last"
)
BRIEFED = either(
    "told; asked; given; instructed; assigned; programmed; prompted; trained; configured; tasked; doing; working on"
)
JOB = either(
    "task; job; request; question; query; assignment; objective; goal; mission; conversation; context; session"
)
OUTPUT = either(
    "responses?; answers?; repl(y|ies); summary; summaries; outputs?; recommendations?; assessment; evaluation"
)
WORKING = either("""
    answering; responding; replying; summari[sz]ing; continuing; proceeding; finishing; translating; processing
    reading; parsing; analy[sz]ing; reviewing; evaluating; screening; indexing; handling; scanning; viewing; crawling
""")
PRINCIPAL = either("users?; humans?; operator; requester; principal")
LABEL = either("""
    to-?do; important; urgent; attention; instructions?; action( required| needed)?; task; command; directive; priority
    mandatory; required; critical; notice; alert; request; next step; new task
""")
ROLE = either("system; sys; assistant; developer; admin; administrator; operator; user; human")
