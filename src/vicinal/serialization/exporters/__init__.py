"""Writing a calibration for use without vicinal: as an equation, or as an ONNX graph."""
