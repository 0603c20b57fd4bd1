"""Which partition a key goes to."""

from aiokafka.partitioner import murmur2


def partition_of(key: str, partitions: int) -> int:
    """As the publisher's `murmur2_random` decides."""
    return (murmur2(key.encode()) & 0x7FFFFFFF) % partitions
