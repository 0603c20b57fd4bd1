"""Payloads as providers send them. The posts are invented."""

import json
from datetime import UTC, datetime

import pytest

from crisis_triage.feeds.errors import Rejected
from crisis_triage.feeds.payloads import decode
from crisis_triage.schemas.records import Location, Post

WHOLE = "Update from Mill Lane: 3 trapped on a roof"


def read(payload):
    return decode(json.dumps(payload).encode())


def test_a_v1_tweet():
    tweet = {
        "id": 1.9e18,
        "id_str": "1900000000000000001",
        "full_text": "Need food &amp; water &amp;lt; ?a=1&copy=2",
        "created_at": "Wed May 24 19:51:35 +0000 2017",
        "lang": "en",
        "coordinates": {"coordinates": [-105.3, 40.0]},
    }
    assert read(tweet) == [
        Post(
            id="1900000000000000001",
            source="x",
            text="Need food & water &lt; ?a=1&copy=2",
            created_at=datetime(2017, 5, 24, 19, 51, 35, tzinfo=UTC),
            url="https://x.com/i/status/1900000000000000001",
            lang="en",
            location=Location(lat=40.0, lon=-105.3),
        )
    ]


def retweet_page(references, includes, note):
    retweet = {"id": "2", "text": "RT @a: Update…", references: [{"type": "retweeted", "id": "1"}]}
    return {
        "data": [retweet],
        "includes": {includes: [{"id": "1", "text": "…", note: {"text": WHOLE}}]},
    }


@pytest.mark.parametrize(
    "payload",
    [
        {
            "id_str": "2",
            "truncated": False,
            "text": "RT @a: Update from Mill…",
            "retweeted_status": {
                "id_str": "1",
                "text": "…",
                "extended_tweet": {"full_text": WHOLE},
            },
        },
        retweet_page("referenced_tweets", "tweets", "note_tweet"),
        retweet_page("referenced_posts", "posts", "note_post"),
        {"id": "2", "text": "RT…", "referenced_tweets": [{"type": "retweeted", "text": WHOLE}]},
        {"data": {"id": "2", "text": "Update…", "note_tweet": {"text": WHOLE}}},
        {"data": {"id": "3", "text": WHOLE, "edit_history_tweet_ids": ["2", "3"]}},
    ],
)
def test_the_whole_text_and_the_lasting_id_are_used(payload):
    assert [(post.key, post.text) for post in read(payload)] == [("x:2", WHOLE)]


def test_large_numeric_ids_stay_apart():
    ids = [1900000000000000001, 1900000000000000002]
    assert [read({"id": id, "text": "a"})[0].id for id in ids] == [str(id) for id in ids]


@pytest.mark.parametrize("id", [1.9e18, "1.9E+18", "1,9E+18"])
def test_a_rounded_id_is_flagged(id):
    with pytest.raises(Rejected, match="was rounded"):
        read({"id": id, "text": "a"})


def test_a_post_with_no_id_gets_a_stable_one():
    assert read({"text": "a"})[0].id == read({"text": "a"})[0].id != read({"text": "b"})[0].id


def test_unreadable_details_do_not_cost_the_post():
    details = {
        "created_at": "soon",
        "url": "javascript:x",
        "lang": 5,
        "location": {"lat": 99, "lon": 0},
    }
    assert read({"id": "1", "text": "a"} | details) == [Post(id="1", text="a")]


def test_text_past_the_limit_is_refused():
    with pytest.raises(Rejected, match="over 25,000 characters"):
        read({"id": "1", "text": "a" * 25_001})
