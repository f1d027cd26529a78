"""Where work runs: threads, processes and onnxruntime."""
