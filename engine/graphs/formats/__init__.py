"""Bytes to tables: text, Parquet, archives, matrices, TU and PyG Temporal."""
