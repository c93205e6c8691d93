import json
import zipfile

from tests.command import matchday


def test_a_real_match_is_played_audited_and_verified(reference_data, tmp_path):
    cricket = reference_data / "cricket"
    real = [cricket / "matches" / "1216492.json", "--players", cricket / "players-2020.csv"]
    options = ["--headless", "--data-dir", tmp_path / "demo"]
    done = matchday("demo", *real, "--entries", 3000, "--format", "json", *options)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["audit_ok"], result["entries"]) == (True, 3000)

    verified = matchday(
        "verify", result["bundle"], "--field-hash", result["field_hash"], "--format", "json"
    )
    assert json.loads(verified.stdout)["totals"]["coins"]["prizes"] == result["prizes"] / 100
    with (
        zipfile.ZipFile(result["bundle"]) as genuine,
        zipfile.ZipFile(tmp_path / "b.zip", "w") as altered,
    ):
        for name in genuine.namelist():
            altered.writestr(name, genuine.read(name).replace(b'"catches":1', b'"catches":2'))
    rejected = matchday("verify", tmp_path / "b.zip")
    assert (rejected.returncode, rejected.stdout) == (1, "")
    assert "does not match its hash" in rejected.stderr

    again = matchday("demo", "--entries", 1, *options)
    assert "The mega contest was refunded" in again.stdout, again.stderr
    assert "demo_folder" in matchday("init", *options[1:]).stderr


def test_the_demo_leaves_real_data_and_bad_files_alone(tmp_path):
    assert matchday("init", "--data-dir", tmp_path / "real").returncode == 0
    refused = matchday("demo", "--data-dir", tmp_path / "real")
    assert (refused.returncode, "real_data" in refused.stderr) == (1, True)
    (tmp_path / "match.json").write_text('{"info": {}}')
    malformed = matchday("demo", tmp_path / "match.json", "--data-dir", tmp_path / "unused")
    assert "not a Cricsheet match" in malformed.stderr
    assert not (tmp_path / "unused").exists()
