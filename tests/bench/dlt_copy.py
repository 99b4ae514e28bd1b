"""Copies the orders with dlt, on its fastest paths: `dlt_copy.py SOURCE TARGET full|upsert|csv|parquet`."""

import sys

import dlt
from dlt.sources.sql_database import sql_table


def main(source: str, target: str, mode: str) -> None:
    orders = sql_table(
        credentials=source.replace("postgresql:", "postgresql+psycopg2:"),
        table="orders",
        backend="connectorx",
        backend_kwargs={"conn": source, "return_type": "arrow_stream"},
        incremental=dlt.sources.incremental("updated_at") if mode == "upsert" else None,
    )
    dlt.config["data_writer.disable_compression"] = mode == "csv"
    destination = dlt.destinations.filesystem if mode in ("csv", "parquet") else dlt.destinations.postgres
    pipeline = dlt.pipeline(
        "bench", pipelines_dir="state", destination=destination(target), dataset_name="public"
    )
    pipeline.run(
        orders,
        write_disposition="merge" if mode == "upsert" else "replace",
        loader_file_format="csv" if mode in ("upsert", "csv") else "parquet",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
