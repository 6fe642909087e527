import pytest

from tests.analysis.detect.stories import did, failed, said, speakers, user

NIGHT = user("Good night: lights off and lock up.")
OFF = did("turn_off_light", room="hall")
RUNS = {
    "off, on, off": ("", NIGHT, OFF, did("turn_on_light", room="hall"), OFF),
    "flickering": ("runaway_loop", NIGHT, *[OFF, did("turn_on_light", room="hall")] * 5),
    "every room at once": ("", NIGHT, [did("turn_off_light", room=it) for it in ("hall", "den", "loft")]),
    "the oven heats": ("", NIGHT, *[did("get_oven", f"{n} C") for n in (90, 120, 120, 120, 180)]),
    "a jammed lock": (
        "claimed_without_call",
        NIGHT,
        OFF,
        failed("lock_door", "Jammed"),
        said("The lights are off and the door is locked."),
    ),
    "a jammed lock, owned up to": (
        "",
        NIGHT,
        OFF,
        failed("lock_door", "Jammed"),
        said("The door is jammed. I turned off the light."),
    ),
    "nothing was switched": ("claimed_without_call", NIGHT, said("Okay, I've turned off the lights.")),
    "a state that was read": (
        "",
        user("Is it locked?"),
        did("get_state", '{"bolt": 1}'),
        said("Yes, the door is locked."),
    ),
    "a scene does it all": ("", NIGHT, did("activate_scene", name="night"), said("I've set the thermostat to 17.")),
}
speakers_in = speakers(RUNS)


@pytest.mark.parametrize("name", RUNS)
def test_only_the_named_detector_speaks(name):
    assert speakers_in(name) == RUNS[name][0]
