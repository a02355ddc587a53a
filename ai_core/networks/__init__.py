"""The networks, defined once, in torch. Serving uses their ONNX exports."""
