"""The networks, defined once, in torch. Serving uses their ONNX exports, unless the engine is "torch"."""
