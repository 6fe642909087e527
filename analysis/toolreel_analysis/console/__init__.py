"""SQL from people who may read the store and nothing else."""

from toolreel_analysis.console.export import as_csv, as_parquet
from toolreel_analysis.console.limits import Limits
from toolreel_analysis.console.query import Answer, run_query

__all__ = ["Answer", "Limits", "as_csv", "as_parquet", "run_query"]
