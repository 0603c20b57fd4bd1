"""Which parked posts a later version outdates."""

from datetime import timedelta

import pytest
from stories import START

from crisis_triage.alerts.wording import digest
from crisis_triage.schemas.deleted import DeletedKeys
from crisis_triage.schemas.records import Post
from crisis_triage.service.overtaking import ParkedKeys, edit_notice, is_overtaken

HOUR = timedelta(hours=1)
EDIT = {"edited_at": START + HOUR}
ANN = {"author": "@Ann"}


@pytest.mark.parametrize(
    ("parked", "later", "seconds_later", "is_dropped"),
    [
        ({}, EDIT, 1, True),
        ({}, EDIT, 0, True),
        ({}, EDIT, -1, False),
        (EDIT, EDIT, 0, False),
        ({"edited_at": START}, EDIT, -1, True),
        ({"edited_at": START + 2 * HOUR}, EDIT, 1, False),
        ({}, {"edited_at": START.replace(year=2099)}, 1, False),
        (ANN, EDIT | {"author": "bo"}, 1, False),
        (ANN, EDIT | {"author": "4711"}, 1, True),
        ({"created_at": START}, EDIT | {"created_at": START}, 1, True),
        ({"created_at": START}, EDIT | {"created_at": START + HOUR}, 1, True),
        ({"created_at": START}, EDIT | {"created_at": START - HOUR}, 1, False),
        (ANN, {"author": "ann"}, 1, True),
        (ANN, ANN, 0, False),
        (ANN | EDIT, ANN, 1, False),
        ({}, {}, 1, False),
    ],
)
def test_a_parked_post_is_dropped_only_on_evidence(parked, later, seconds_later, is_dropped):
    notice = edit_notice(Post(id="1", text="Now at Mill Lane", **later), 100 + seconds_later)
    (deleted := DeletedKeys()).add([notice.key, "plain:1#edited:junk"])
    assert is_overtaken(Post(id="1", text="Help", **parked), 100, deleted) == is_dropped
    assert not is_overtaken(Post(id="11", text="Help", **parked), 100, deleted)
    assert not deleted.covers(Post(id="1", text="Now at Mill Lane"))
    assert "ann" not in notice.key.lower()


def test_another_text_under_a_parked_key_is_known_after_a_restart(tmp_path):
    one, two = Post(id="1", text="rain"), Post(id="2", text="wind")
    parked = [(post.key, lane, digest(post.text)) for post, lane in [(one, 2), (one, 0), (two, 1)]]
    ParkedKeys(tmp_path / "keys", 1).add(parked)
    later = [Post(id="1", text="trapped"), two, Post(id="3", text="rain")]
    assert ParkedKeys(tmp_path / "keys", 1).overtaken_lanes(later) == {"plain:1": [0, 2]}
