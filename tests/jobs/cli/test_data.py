from support.rows import sql


def test_a_generated_site_imports_and_gets_keywords(mednet, site, tmp_path):
    assert "doctors.csv: 127 synthetic rows" in mednet("generate", tmp_path, "--scale", 0.0005).stdout
    imported = mednet("import", tmp_path).stdout
    assert "doctors: 127 rows read, 127 added" in imported
    assert "Skipped" not in imported
    assert "for 67 questions" in mednet("keywords", "--share", 0.5).stdout
    assert sql(site, "SELECT count(DISTINCT question_id) FROM mednet.question_keywords") == [(67,)]


def test_keywords_by_a_model_that_cannot_be_had_are_one_line(mednet, site, tmp_path):
    sql(site, "INSERT INTO mednet.questions (id, title, created_at) VALUES ('q', 'Gout', now())")

    [line] = mednet("keywords", "--model", tmp_path / "nowhere", code=1).stderr.splitlines()

    assert "nowhere" in line


def test_each_refusal_is_one_line_that_names_its_option(mednet, site, tmp_path):
    (tmp_path / "doctors.csv").write_bytes("id,joined_at\né,01/02/2024\nb,[red]x\n".encode("cp1252"))
    words = ["import", tmp_path]
    for option, value in {
        "--encoding": "cp1252",
        "--dates": "day-first",
        "--bad-rows": tmp_path / "x",
    }.items():
        [line] = mednet(*words, code=1).stderr.splitlines()
        assert option in line
        words += [option, value]
    assert "'[red]x' is not a date" in mednet(*words).stdout
    assert sql(site, "SELECT id, extract(month FROM joined_at) FROM mednet.doctors") == [("é", 2)]
    assert "does not exist" in mednet("import", tmp_path / "nowhere", code=1).stderr
