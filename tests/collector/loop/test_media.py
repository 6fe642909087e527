import json

import pytest

import toolreel
from tests.collector.loop.kit import cursor_of, outcomes
from toolreel.testing import call
from toolreel_analysis import replay

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0K" * 5000}}
CAPTION = {"type": "text", "text": "The mug."}


def returning(value, side_effect="read"):
    return toolreel.tool(side_effect=side_effect, name="photo")(lambda: value)


def last_sent(driven):
    return driven.model.requests[-1]["messages"][-1]["content"][0]["content"]


def test_an_image_reaches_the_model_whole_and_replays(agent, traces):
    driven = agent([call("photo"), "Cracked."], [returning([CAPTION, IMAGE])])
    result = driven.run()
    assert last_sent(driven) == json.loads(result.calls[0].content) == [CAPTION, IMAGE]
    assert [replay(traces, result.run_id, app=app).verdict for app in (None, driven.agent)] == ["same"] * 2


def test_the_text_beside_an_image_is_capped(agent):
    driven = agent([call("photo"), "Cracked."], [returning([{"type": "text", "text": "word " * 5000}, IMAGE])])
    driven.run()
    image, page = last_sent(driven)
    assert image == IMAGE
    assert len(page["text"]) <= 8000
    assert cursor_of(page["text"])


def test_a_repeated_write_gets_its_image_again(agent):
    driven = agent([call("photo"), call("photo"), "Done."], [returning([IMAGE], "write")])
    assert outcomes(driven.run()) == ["ok", "deduplicated"]
    note, image = last_sent(driven)
    assert (json.loads(note["text"])["deduplicated"], image) == (True, IMAGE)


@pytest.mark.parametrize(
    "value", [[CAPTION], [{"type": "image", "source": {"camera": 1}}], [IMAGE, 3], json.dumps([IMAGE])]
)
def test_data_that_only_resembles_blocks_stays_capped_text(agent, value):
    driven = agent([call("photo"), "Done."], [returning(value)])
    driven.run()
    assert isinstance(last_sent(driven), str)
    assert len(last_sent(driven)) <= 8000
