"""The call network as ONNX graphs: direct, tiled and int8."""
