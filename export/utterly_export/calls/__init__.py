"""The call network as ONNX graphs: direct, Winograd and int8."""
