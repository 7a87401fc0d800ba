"""Each brand's negative share for every five minutes, from the worker's results, on Spark.

spark-submit --packages org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0 brand_shares.py BROKERS TOPIC FOLDER
"""

import sys

from pyspark.sql import DataFrame, SparkSession

RESULT = """id STRING, deleted BOOLEAN, tags ARRAY<STRUCT<task STRING, label STRING>>,
    source STRUCT<timestamp LONG>, post STRUCT<created_at TIMESTAMP, platform STRING, copy_key STRING>"""

SHARES = """
WITH live AS (  -- A delete may come at any time after its post.
  SELECT *, coalesce(post.created_at, timestamp_millis(source.timestamp)) AS time
  FROM {results} kept LEFT ANTI JOIN {results} gone
    ON gone.deleted AND gone.id = kept.id AND gone.post.platform <=> kept.post.platform
), texts AS (  -- Copies of one text count once in a window.
  SELECT brand.label AS brand, window.start,
    bool_or(exists(tags, tag -> tag.task = 'sentiment' AND tag.label = 'negative')) AS is_negative
  FROM live LATERAL VIEW explode(filter(tags, tag -> tag.task = 'brands')) AS brand
  GROUP BY brand.label, window(time, '5 minutes'), post.copy_key
), counts AS (
  SELECT brand, start, count(*) AS posts, count_if(is_negative) AS negative FROM texts GROUP BY brand, start
), compared AS (
  SELECT *, negative / posts AS share, (sum(negative) OVER hour + 1) / (sum(posts) OVER hour + 2) AS usual
  FROM counts WINDOW hour AS (
    PARTITION BY brand ORDER BY unix_seconds(start) RANGE BETWEEN 3600 PRECEDING AND 1 PRECEDING)
)  -- A spike is three standard errors above the hour before.
SELECT *, coalesce(negative >= 5 AND share > usual + 3 * sqrt(usual * (1 - usual) / posts), false) AS spike
FROM compared
"""

brokers, topic, folder = sys.argv[1:4]
spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 4).getOrCreate()


def update(batch: DataFrame, number: int) -> None:
    """A batch that runs twice writes the same folder, so nothing counts twice."""
    batch.write.parquet(f"{folder}/results/{number}", mode="overwrite")
    last_day = [f"{folder}/results/{earlier}" for earlier in range(max(number - 1439, 0), number + 1)]
    results = spark.read.schema(RESULT).parquet(*last_day)
    spark.sql(SHARES, results=results).write.parquet(f"{folder}/shares", mode="overwrite")


(
    spark.readStream.format("kafka")
    .options(**{"kafka.bootstrap.servers": brokers, "kafka.isolation.level": "read_committed"})
    .options(subscribe=topic, startingOffsets="earliest")
    .load()
    .selectExpr(f"from_json(string(value), '{RESULT}') AS result")
    .select("result.*")
    .writeStream.foreachBatch(update)
    .option("checkpointLocation", f"{folder}/checkpoint")
    .trigger(**{"availableNow": True} if "--once" in sys.argv else {"processingTime": "1 minute"})
    .start()
    .awaitTermination()
)
