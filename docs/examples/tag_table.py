"""Tags the column `text` of a Parquet table on Spark: spark-submit tag_table.py INPUT OUTPUT MODEL..."""

import sys

import pyarrow
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

import gmcnn

source, target, *names = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
posts, models = spark.read.parquet(source), gmcnn.load(names)
shared = spark.sparkContext.broadcast(models)


def tag(batches):
    for batch in batches:
        tags = shared.value.table(batch["text"])
        yield from pyarrow.table(
            [*batch.columns, *tags.columns], batch.column_names + tags.column_names
        ).to_batches()


schema = StructType([*posts.schema, *from_arrow_schema(models.table([]).schema)])
posts.mapInArrow(tag, schema).write.parquet(target)
