"""Text preparation, ONNX scoring, the Irrelevant rule and bundles. No torch."""
