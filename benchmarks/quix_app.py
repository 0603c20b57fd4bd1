# /// script
# dependencies = ["quixstreams>=3.20,<4", "onnxruntime==1.32.*", "tokenizers==0.23.*"]
# ///
"""A plain Quix Streams application that scores posts, for `speed.py` to compare with.

It needs an older confluent-kafka than ours, so uv gives it an environment of its own."""

import sys

import numpy as np
import onnxruntime
from quixstreams import Application
from tokenizers import Tokenizer

brokers, source, sink, model, vocabulary = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session, tokenizer = onnxruntime.InferenceSession(model, options), Tokenizer.from_file(vocabulary)
tokenizer.no_padding()


def score(post: dict) -> dict:
    [[outputs]] = session.run(None, {"tokens": np.array([tokenizer.encode(post["text"]).ids])})
    return post | {"type_scores": outputs[:-1].round(4).tolist(), "priority": float(outputs[-1])}


app = Application(brokers, consumer_group=sink, auto_offset_reset="earliest", loglevel="WARNING")
app.dataframe(app.topic(source)).apply(score).to_topic(app.topic(sink))
app.run()
