"""What the training agent knows of each event: its labels and its sample, less deleted posts."""

from collections.abc import Collection, Iterable, Mapping

from ...adaptation.evidence import Evidence
from ...adaptation.sample import Sample
from ...broker.publisher import Publisher
from ...schemas.deleted import DeletedKeys
from ...schemas.parts import post_of_part, without_deleted_quote
from ...schemas.records import LabelledPost, ScoredPost
from ...schemas.topics import Incoming, Outgoing, Topics
from ..labels import BadLabel, LabelTable


class TrainingData:
    """Each event's labels and sample. A deleted post leaves both, whichever arrives first."""

    def __init__(
        self, topics: Topics, sample: Sample, deleted: DeletedKeys, publisher: Publisher
    ) -> None:
        self.labels = LabelTable()
        self.sample = sample
        self.deleted = deleted
        self._topic = topics.labels
        self._publisher = publisher

    def add_posts(self, posts: Iterable[ScoredPost], positions: Mapping[str, int]) -> None:
        # A rescored post is here already, and could bring back words that an edit has replaced.
        news = (p for p in posts if not p.rescored or p.is_arrival or p.has_left)
        posts = [without_deleted_quote(p, self.deleted) for p in news if not self.deleted.covers(p)]
        self.sample.add(posts, positions)
        # Another thread may have met a deletion between the check and the write.
        if deleted := [post.key for post in posts if post.key in self.deleted]:
            self.sample.delete(deleted)

    def add_labels(self, messages: Iterable[Incoming], now: float) -> list[BadLabel]:
        keys, bad = self.labels.read(messages, now)
        labels = self.labels.oldest_first(keys)
        self.forget([label.key for label in labels if self.deleted.covers(label)], now)
        self._cut_quotes(keys)
        return bad

    def forget(self, keys: Collection[str], now: float) -> None:
        """A deleted post's label holds its text, so it leaves Kafka too."""
        if keys:
            self.sample.delete(keys)
            removed = [label for key in keys for label in self.labels.remove_deleted(key, now)]
            self._publisher.publish([Outgoing(self._topic, key, None) for key in removed])
            self._cut_quotes(filter(None, map(post_of_part, keys)))

    def _cut_quotes(self, keys: Iterable[str]) -> None:
        """A label stays when the post that it quotes is deleted, but loses those words."""
        labels = self.labels.oldest_first(keys)
        cut = [own for old in labels if (own := without_deleted_quote(old, self.deleted)) != old]
        others = [key for label in cut for key in self.labels.held_as(label.key)[:-1]]
        if cut:
            self._publisher.publish([*map(self._topic.tombstone, others)])
            self._publisher.publish([*map(self._topic.message, cut)])

    def evidence(
        self, event: str, with_sample: bool = True, labels: list[LabelledPost] | None = None
    ) -> Evidence:
        sample = [post.text for post in self.sample.posts(event)] if with_sample else []
        return Evidence.from_labels(
            self.labels.of_event(event) if labels is None else labels, sample
        )
