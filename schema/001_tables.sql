-- The bridge's own tables. docs/tables.md describes them; schema/README.md has the rules here.
--
-- Columns ending in _us are microseconds since 1970 in UTC, but schedule_us is a wall-clock time.
-- In them 0 means "not known". A position is a report's place in Redis's order.

-- One row. Every writing transaction locks it first.
CREATE TABLE IF NOT EXISTS statusbridge_meta (
  id             TINYINT NOT NULL PRIMARY KEY,
  schema_version INT NOT NULL,
  adopted_table  VARCHAR(64)
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

INSERT IGNORE INTO statusbridge_meta (id, schema_version) VALUES (1, 0);

-- How many of the messages after each mark are applied.
CREATE TABLE IF NOT EXISTS statusbridge_ledger (
  mark_us BIGINT NOT NULL,
  mark_id BIGINT NOT NULL,
  applied BIGINT NOT NULL,
  PRIMARY KEY (mark_us, mark_id)
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

-- Periods in which one bridge heard all of one channel. Gaps are what they leave uncovered.
CREATE TABLE IF NOT EXISTS statusbridge_spans (
  span_id    BIGINT NOT NULL PRIMARY KEY,
  bridge_id  BIGINT NOT NULL,
  channel    VARCHAR(191) NOT NULL,
  writes_to  VARCHAR(64) NOT NULL,
  began_us   BIGINT NOT NULL,
  heard_us   BIGINT NOT NULL,
  ended      BOOLEAN NOT NULL,
  cause      VARCHAR(255) NOT NULL,
  lost       BIGINT,
  written_us BIGINT NOT NULL,
  KEY (channel, heard_us)
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

CREATE TABLE IF NOT EXISTS script_gaps (
  channel       VARCHAR(191) NOT NULL,
  began_at      DATETIME NOT NULL,
  ended_at      DATETIME NOT NULL,
  duration_ms   BIGINT NOT NULL,
  reason        VARCHAR(255) NOT NULL,
  lost_messages BIGINT,
  ended_us      BIGINT NOT NULL,
  PRIMARY KEY (channel, ended_us)
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

-- Each script's latest report and, from start_time on, the run that it showed last.
CREATE TABLE IF NOT EXISTS statusbridge_scripts (
  script_id         VARCHAR(191) NOT NULL PRIMARY KEY,
  script_name       VARCHAR(255),
  schedule_time     DATETIME,
  schedule_platform VARCHAR(64),
  status            VARCHAR(64),
  state             ENUM('running', 'ok', 'failed', 'skipped', 'lost', 'other'),
  exec_time         DATETIME,
  exec_us           BIGINT NOT NULL,
  report_position   BIGINT NOT NULL,
  steps             TEXT,
  failed_steps      TEXT,
  steps_schedule_us BIGINT NOT NULL,
  start_time        DATETIME,
  finish_time       DATETIME,
  heartbeat_at      DATETIME,
  run_id            VARCHAR(191) NOT NULL,
  schedule_us       BIGINT NOT NULL,
  position          BIGINT NOT NULL,
  step              VARCHAR(191),
  run_state         ENUM('running', 'ok', 'failed', 'skipped', 'lost'),
  exit_code         BIGINT,
  start_sent_us     BIGINT NOT NULL,
  start_heard_us    BIGINT NOT NULL,
  finish_sent_us    BIGINT NOT NULL,
  finish_heard_us   BIGINT NOT NULL,
  alive_us          BIGINT NOT NULL
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

-- History. It has no second index: one would halve the rate at which runs can be written.
CREATE TABLE IF NOT EXISTS script_runs (
  script_id     VARCHAR(191) NOT NULL,
  position      BIGINT NOT NULL,
  run_id        VARCHAR(191),
  step          VARCHAR(191),
  schedule_time DATETIME,
  status        VARCHAR(64),
  state         ENUM('running', 'ok', 'failed', 'skipped', 'lost') NOT NULL,
  start_time    DATETIME,
  finish_time   DATETIME,
  duration_ms   BIGINT,
  exit_code     BIGINT,
  attempt       BIGINT,
  host          VARCHAR(255),
  output        TEXT,
  PRIMARY KEY (script_id, position)
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

-- Runs that wait for their finish. Here and below, run_id is empty for a run without one.
CREATE TABLE IF NOT EXISTS statusbridge_open_runs (
  script_id       VARCHAR(191) NOT NULL,
  run_id          VARCHAR(191) NOT NULL,
  schedule_us     BIGINT NOT NULL,
  position        BIGINT NOT NULL,
  step            VARCHAR(191),
  run_state       ENUM('running', 'ok', 'failed', 'skipped', 'lost') NOT NULL,
  exit_code       BIGINT,
  start_sent_us   BIGINT NOT NULL,
  start_heard_us  BIGINT NOT NULL,
  finish_sent_us  BIGINT NOT NULL,
  finish_heard_us BIGINT NOT NULL,
  alive_us        BIGINT NOT NULL,
  PRIMARY KEY (script_id, run_id, schedule_us, position)
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

-- Finished runs that a later report can still belong to: those with a run_id, or with no start.
CREATE TABLE IF NOT EXISTS statusbridge_ended_runs (
  script_id       VARCHAR(191) NOT NULL,
  run_id          VARCHAR(191) NOT NULL,
  schedule_us     BIGINT NOT NULL,
  position        BIGINT NOT NULL,
  step            VARCHAR(191),
  run_state       ENUM('running', 'ok', 'failed', 'skipped', 'lost') NOT NULL,
  exit_code       BIGINT,
  start_sent_us   BIGINT NOT NULL,
  start_heard_us  BIGINT NOT NULL,
  finish_sent_us  BIGINT NOT NULL,
  finish_heard_us BIGINT NOT NULL,
  alive_us        BIGINT NOT NULL,
  PRIMARY KEY (script_id, run_id, position),
  KEY (position)
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

-- Reports that have been counted. A stream entry without a report_id goes by the entry's id.
CREATE TABLE IF NOT EXISTS statusbridge_report_ids (
  script_id VARCHAR(191) NOT NULL,
  report_id VARCHAR(191) NOT NULL,
  position  BIGINT NOT NULL,
  PRIMARY KEY (script_id, report_id),
  KEY (position)
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

CREATE TABLE IF NOT EXISTS script_rejects (
  id          BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  received_at DATETIME NOT NULL,
  script_id   VARCHAR(191),
  reason      TEXT NOT NULL,
  payload     MEDIUMBLOB NOT NULL,
  position    BIGINT NOT NULL,
  KEY (position)
) ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin ROW_FORMAT=DYNAMIC COMMENT='statusbridge';

CREATE OR REPLACE SQL SECURITY INVOKER VIEW script_health AS
SELECT script_name, script_id, schedule_time, schedule_platform, status, exec_time,
       state, start_time, finish_time, exit_code, heartbeat_at, failed_steps,
       CASE WHEN failed_steps IS NOT NULL THEN 'failed'
            WHEN run_state IS NULL THEN 'unknown'
            WHEN run_state = 'skipped' THEN 'ok'
            ELSE run_state END AS health
FROM statusbridge_scripts;
