"""Other tools' traces, in and out: Nsight Systems and Perfetto."""
