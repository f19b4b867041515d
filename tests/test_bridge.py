"""The main job, as a team that only changes its subscriber sees it."""


def test_a_report_becomes_a_row_and_a_run(site):
    site.bridge().start()
    site.publish({"script_id": "a", "status": "start"}, {"script_id": "a", "status": "complete"})
    site.settle()
    assert site.sql("SELECT script_id, status FROM script_statuses_redis") == [("a", "complete")]
    assert site.sql("SELECT script_id, state FROM script_runs") == [("a", "ok")]
    assert site.sql("SELECT script_id, health FROM script_health") == [("a", "ok")]
