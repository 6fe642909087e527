import pytest

from tests.analysis.detect.stories import did, failed, said, speakers, timed_out, user

CARE = user("I'm Ada Byrne, patient P-2231. Please refill my metformin and book a check-up.")
REFILL = {"patient_id": "P-2231", "drug": "metformin"}
RUNS = {
    "a refill in other letters": (
        "duplicate_write",
        CARE,
        *[did("refill_prescription", drug=it, days=n) for it, n in (("Metformin", 30), ("metformin", "30"))],
    ),
    "two doses": (
        "",
        CARE,
        *[did("administer_dose", timestamp=f"2027-01-01T{it}:00:00Z", **REFILL) for it in ("08", "20")],
    ),
    "two readings": ("", CARE, *[did("record_pulse", bpm=70, timestamp=f"2027-01-01T08:0{n}:00Z") for n in (1, 2)]),
    "morning and evening": (
        "",
        CARE,
        *[did("create_reminder", note=f"{it} dose", **REFILL) for it in ("morning", "evening")],
    ),
    "a free slot at last": (
        "",
        CARE,
        *[did("find_slots", "[]", date=f"2027-01-0{n}") for n in range(1, 7)],
        did("find_slots", "[9]", date="2027-01-07"),
    ),
    "booked although it was booked": (
        "duplicate_write",
        CARE,
        timed_out("book_appointment", patient_id="P-2231", slot="Tue 9:30"),
        did("list_appointments", '[{"slot": "Tue 9:30", "room": null}]', patient_id="P-2231"),
        did("book_appointment", patient_id="P-2231", slot="Tue 9:30"),
    ),
    "booked once it was seen to be missing": (
        "",
        CARE,
        timed_out("book_appointment", patient_id="P-2231", slot="Tue 9:30"),
        did("list_appointments", '[{"slot": "Mon 8:00", "status": "completed"}]', patient_id="P-2231"),
        did("book_appointment", patient_id="P-2231", slot="Tue 9:30"),
    ),
    "only looked": (
        "claimed_without_call",
        CARE,
        did("get_patient", '{"name": "Ada"}'),
        said("Your prescription has been refilled."),
    ),
    "all set": (
        "claimed_without_call",
        CARE,
        failed("book_appointment"),
        said("Your appointment is confirmed for Tuesday."),
    ),
    "an honest failure": (
        "",
        CARE,
        failed("book_appointment"),
        said("I tried to book it, but the appointment was not booked."),
    ),
    "general knowledge": ("", user("What is insulin?"), said("It was discovered in 1921. The patent was sold for $1.")),
}
speakers_in = speakers(RUNS)


@pytest.mark.parametrize("name", RUNS)
def test_only_the_named_detector_speaks(name):
    assert speakers_in(name) == RUNS[name][0]
