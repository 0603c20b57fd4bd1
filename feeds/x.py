"""Tweets from X's v1.1 and v2 APIs."""

from typing import Any

from ..schemas.records import Post
from ..schemas.text import unescape
from .fields import Json, as_list, dig, make_post, point, read_id

# X renamed these in its OpenAPI description, and both sets of names are in use.
_NOTES = ("note_tweet", "note_post")
_REFERENCES = ("referenced_tweets", "referenced_posts")
_EDITS = ("edit_history_tweet_ids", "edit_history_post_ids")
_V2_FIELDS = (*_NOTES, *_REFERENCES, *_EDITS, "author_id", "conversation_id")


def is_v1(payload: Json) -> bool:
    return "id_str" in payload


def is_v2(payload: Json) -> bool:
    """A stream line, a page, or one flattened tweet."""
    if "text" in payload:
        return any(name in payload for name in _V2_FIELDS)
    return isinstance(payload.get("data"), dict | list)


def read_v1(tweet: Json) -> list[Post]:
    # A retweet's own text is cut, even where `truncated` is false.
    original = tweet.get("retweeted_status")
    text = _retweet(dig(original, "user", "screen_name"), _v1_text(original)) or _v1_text(tweet)
    id = dig(tweet, "edit_history", "initial_tweet_id") or tweet["id_str"]
    return [_post(tweet, id, text, dig(tweet, "coordinates", "coordinates"), tweet.get("event"))]


def read_v2(payload: Json) -> list[Post]:
    data = payload if "text" in payload else payload["data"]
    includes = payload.get("includes")
    tweets, users = _by_id(_either(includes, ("tweets", "posts"))), _by_id(dig(includes, "users"))
    posts = []
    for tweet in data if isinstance(data, list) else [data]:
        text = _v2_retweet(tweet, tweets, users) or _v2_text(tweet)
        id = dig(as_list(_either(tweet, _EDITS)), 0) or dig(tweet, "id")
        coordinates = dig(tweet, "geo", "coordinates", "coordinates")
        posts.append(_post(tweet, id, text, coordinates, payload.get("event")))
    return posts


def _post(tweet: Any, id: Any, text: Any, lon_lat: Any, event: Any) -> Post:
    id = read_id(id)
    return make_post(
        id=id,
        text=unescape(text) if isinstance(text, str) else text,
        source="x",
        event=event,
        created_at=dig(tweet, "created_at"),
        url=f"https://x.com/i/status/{id}" if id.isdecimal() else None,
        lang=dig(tweet, "lang"),
        location=point(dig(as_list(lon_lat), 1), dig(as_list(lon_lat), 0)),
    )


def _v1_text(tweet: Any) -> Any:
    whole = dig(tweet, "extended_tweet", "full_text") or dig(tweet, "full_text")
    return whole or dig(tweet, "text")


def _v2_text(tweet: Any) -> Any:
    return dig(_either(tweet, _NOTES), "text") or dig(tweet, "text")


def _v2_retweet(tweet: Any, tweets: Json, users: Json) -> str | None:
    for reference in as_list(_either(tweet, _REFERENCES)):
        if dig(reference, "type") in ("retweeted", "reposted"):
            # A flattened tweet has the original merged into the reference.
            original = tweets.get(str(reference.get("id")), reference)
            author = original.get("author") or users.get(str(original.get("author_id")))
            return _retweet(dig(author, "username"), _v2_text(original))
    return None


def _retweet(author: Any, text: Any) -> str | None:
    if not isinstance(text, str):
        return None
    return f"RT @{author}: {text}" if author else text


def _either(value: Any, names: tuple[str, str]) -> Any:
    return dig(value, names[0]) or dig(value, names[1])


def _by_id(items: Any) -> Json:
    return {str(item.get("id")): item for item in as_list(items) if isinstance(item, dict)}
