-- The status table, for a database that has none. The name is [mysql] table's.
CREATE TABLE IF NOT EXISTS script_statuses_redis (
  script_name       VARCHAR(255),
  script_id         VARCHAR(191) NOT NULL PRIMARY KEY,
  schedule_time     DATETIME,
  schedule_platform VARCHAR(64),
  status            VARCHAR(64) NOT NULL,
  exec_time         DATETIME NOT NULL
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC;
