"""lalian in a Hive warehouse: real MySQL, HDFS, Spark and Hive 3.1, all on loopback."""
